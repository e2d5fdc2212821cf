"""What a user may say about a file, where it is ambiguous."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from moindre.core.errors import OptionError, check_choice, check_count, check_flag

FLAGS = (
    "sheet",
    "sep",
    "decimal",
    "dayfirst",
    "header",
    "na",
    "text",
    "ragged",
    "encoding",
    "keep_footer",
    "multiline",
)


@dataclass(frozen=True)
class ReadOptions:
    sep: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    header: int | None = None
    na: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    ragged: str | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    keep_footer: bool = False
    multiline: bool = False
    known_text: tuple[str, ...] = ()  # as `text`, but from a model, so in any letter case, and perhaps not there
    date_orders: dict[str, str] = field(default_factory=dict)  # what one file settles holds for the next
    keeps_empty_rows: bool = False  # so that predictions line up with the rows

    def __post_init__(self) -> None:
        for name in ("na", "text"):
            given: Any = getattr(self, name) or ()
            words = given if isinstance(given, list | tuple | set) else [given]
            object.__setattr__(self, name, tuple(str(word).strip() for word in words))
        object.__setattr__(self, "sep", {"tab": "\t", "\\t": "\t", "space": " "}.get(str(self.sep), self.sep))
        if self.sep is not None and not (
            isinstance(self.sep, str) and len(self.sep.encode()) == 1 and self.sep not in '"\r\n\0'
        ):
            raise OptionError(f"sep must be one character, or 'tab'; it is {self.sep!r}.")
        for name, choices in (("decimal", (".", ",")), ("ragged", ("fill", "skip"))):
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), choices)
        if self.header is not None:
            check_count("header", self.header, 0)
        if self.dayfirst is not None:
            check_flag("dayfirst", self.dayfirst)

    def check_none_given(self, because: str) -> None:
        for name in FLAGS:
            if getattr(self, name) != getattr(ReadOptions, name):
                raise OptionError(f"{because}, so {name} (--{name.replace('_', '-')}) does not apply.")

    @cached_property
    def _folded(self) -> frozenset[str]:
        return frozenset(map(str.casefold, self.known_text))

    def is_text(self, name: str) -> bool:
        return name in self.text or name.casefold() in self._folded


def option(name: str, value: object) -> str:
    """As both `read_table` and the command spell it."""
    if isinstance(value, bool):
        return f"{name}={value} (--{'dayfirst' if value else 'monthfirst'})"
    return f"{name}={value!r} (--{name} {value!r})"

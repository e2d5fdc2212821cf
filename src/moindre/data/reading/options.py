"""What a user may say about a file, where it is ambiguous."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from moindre.core.errors import OptionError, check_choice, check_count, check_flag
from moindre.data.reading.patterns import MISSING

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
    "percent",
)
_CHOICES = {"decimal": (".", ","), "ragged": ("fill", "skip"), "percent": ("fraction", "number")}


@dataclass
class Settled:
    """What the rows so far have shown about each column. It holds for the other pieces, and the other files."""

    date_orders: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    unit_files: dict[str, str] = field(default_factory=dict)  # where each unit was met
    with_codes: set[str] = field(default_factory=set)
    with_measurements: set[str] = field(default_factory=set)  # which overrule codes
    with_values: set[str] = field(default_factory=set)
    # Each file has its own of these, so their keys are (file, column).
    with_labels: set[tuple[str, str]] = field(default_factory=set)
    decimal_marks: dict[tuple[str, str], str] = field(default_factory=dict)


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
    percent: str | None = None
    # As `text`, but from a model, so in any letter case, and perhaps not there. Its labels are never missing.
    known_labels: Mapping[str, Collection[str]] = field(default_factory=dict)
    settled: Settled = field(default_factory=Settled)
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
        for name, choices in _CHOICES.items():
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), choices)
        if self.header is not None:
            check_count("header", self.header, 0)
        if self.dayfirst is not None:
            check_flag("dayfirst", self.dayfirst)

    def check_none_given(self, because: str, but: tuple[str, ...] = ()) -> None:
        for name in FLAGS:
            if name not in but and getattr(self, name) != getattr(ReadOptions, name):
                raise OptionError(f"{because}, so {name} (--{name.replace('_', '-')}) does not apply.")

    @cached_property
    def _folded(self) -> dict[str, Collection[str]]:
        return {name.casefold(): labels for name, labels in self.known_labels.items()}

    def is_text(self, name: str) -> bool:
        return name in self.text or name.casefold() in self._folded

    def missing_marks(self, name: str | None = None) -> tuple[str, ...]:
        """In that column. One that is given as `text` is taken as written, so there NA may be North America."""
        labels = MISSING if name in self.text else self._folded.get((name or "").casefold(), ())
        return (*(mark for mark in MISSING if not mark or mark not in labels), *self.na)


def option(name: str, value: object) -> str:
    """As both `read_table` and the command spell it."""
    if isinstance(value, bool):
        return f"{name}={value} (--{'dayfirst' if value else 'monthfirst'})"
    if isinstance(value, list):
        flags = " ".join(f"--{name} {each!r}" for each in value)
        return f"{name}={value!r} ({flags})" if len(value) > 1 else option(name, value[0])
    return f"{name}={value!r} (--{name} {value!r})"

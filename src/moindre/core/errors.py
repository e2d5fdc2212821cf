"""Errors, warnings, and the phrases that their messages share."""

import warnings
from collections.abc import Collection, Iterable


class MoindreError(ValueError):
    """Bad input. The message names the cause and what to do."""


class FormulaError(MoindreError):
    """A formula that cannot be read or evaluated."""


class DataError(MoindreError):
    """Data that cannot be read or fitted."""


class OptionError(MoindreError):
    """An option with a value that it cannot take."""


class FitError(MoindreError):
    """A fit that failed, or a result that a fit cannot give."""


class FitWarning(UserWarning):
    """A result that is in doubt."""


class Doubt(str):
    """A note that puts a result in doubt, and so is also raised as a `FitWarning`."""


def warn_of_doubts(notes: Iterable[str]) -> None:
    """Call this from a public function, so that each warning points at the user's line."""
    for note in notes:
        if isinstance(note, Doubt):
            warnings.warn(str(note), FitWarning, stacklevel=3)


def listing(items: Iterable[object], most: int = 8) -> str:
    """'a, b and c', or 'a, b and 5 more'."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """' Did you mean ...?' with the closest known word, or nothing."""
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in known}
    close = get_close_matches(word[:200].lower(), by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]!r}?" if close else ""


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        hint = suggestion(str(value), choices)
        raise OptionError(f"{option} cannot be {value!r}: the choices are {listing(map(repr, choices), 20)}.{hint}")


def check_flag(option: str, value: object) -> None:
    if getattr(value, "ndim", 0) or value not in (True, False):
        raise OptionError(f"{option} must be True or False; it is {value!r}.")


def check_count(option: str, value: object, least: int = 1) -> None:
    if not hasattr(value, "__index__") or value.__index__() < least:
        raise OptionError(f"{option} must be a whole number, at least {least}; it is {value!r}.")


def check_between(option: str, value: float, low: float, high: float) -> None:
    """Both ends are excluded."""
    if isinstance(value, str) or not hasattr(value, "__float__") or not low < value < high:
        raise OptionError(f"{option} must be a number between {low:g} and {high:g}; it is {value!r}.")

"""Picks one of a file's tables."""

from moindre.core.errors import DataError, listing, suggestion


def chosen_name(given: str | int, names: list[str], noun: str, file: str) -> str:
    """By its name in any letter case, or by its number from 1."""
    by_number = {str(number): name for number, name in enumerate(names, start=1)}
    known = by_number if isinstance(given, int) else by_number | {name.casefold(): name for name in names}
    if given in names:
        return str(given)
    if (found := known.get(str(given).casefold())) is None:
        listed = listing(map(repr, names), 20)
        raise DataError(
            f"{file} has no {noun} {given!r}. Its {noun}s, from 1, are {listed}.{suggestion(str(given), names)}"
        )
    return found

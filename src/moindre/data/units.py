"""The unit of a column of numbers, as a file's cells show it. Numbers in different units are never pooled.

A unit is a currency's sign, `PERCENT` or `PLAIN`. The option `percent` says how the last two relate, and its value then
stands for both.
"""

from collections.abc import Mapping

PERCENT = "%"
PLAIN = ""
FRACTION, NUMBER = "fraction", "number"
UNITS_KEY = "moindre_units"  # in the attrs of a frame that `read_table` gave
_UNSIGNED = (PLAIN, FRACTION, NUMBER)


def is_sign(unit: str) -> bool:
    return unit not in _UNSIGNED


def are_compatible(first: str, second: str) -> bool:
    """A price is the same without its sign, as accounts and workbooks leave it. A percentage may not be."""
    if is_sign(first) and is_sign(second):
        return first == second
    return {first, second} not in ({PERCENT, PLAIN}, {FRACTION, NUMBER})


def described(unit: str) -> str:
    if unit in (FRACTION, NUMBER):
        return f"numbers read with percent={unit!r}"
    return "percentages" if unit == PERCENT else f"amounts in {unit}" if is_sign(unit) else "plain numbers"


def remedy(first: str, second: str) -> str:
    """For two that are not compatible."""
    if {first, second} == {FRACTION, NUMBER}:
        return f"Read both with percent={first!r}."
    if {first, second} != {PERCENT, PLAIN}:
        return "Convert them to one unit."
    return (
        "If 5% is 0.05 among the plain numbers, read the file with percent='fraction' (--percent fraction); "
        "if it is 5, with percent='number' (--percent number)."
    )


def spelled_as(name: str, units: Mapping[str, str]) -> str | None:
    """The key for a column, which a formula may spell in another letter case than its file."""
    return name if name in units else next((own for own in units if own.casefold() == name.casefold()), None)

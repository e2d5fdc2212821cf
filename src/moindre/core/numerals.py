"""Numbers and names spelled as R spells them."""

import math
import re
from collections.abc import Sequence

_SPECIAL = {"nan": "NaN", "inf": "Inf", "-inf": "-Inf"}
_PLAIN_NAME = re.compile(r"(?:[^\W\d_]|\.(?!\d))[\w.]*")
_RESERVED = frozenset(
    {"if", "else", "repeat", "while", "function", "for", "next", "break", "in", "TRUE", "FALSE", "NULL", "Inf", "NaN"}
) | {"NA"}


def format_together(values: Sequence[float], digits: int = 7) -> list[str]:
    """R's `format`: one notation for all, the narrower that shows each value to `digits` significant digits."""
    if not values:
        return []
    is_finite = math.isfinite(sum(values))
    finite = values if is_finite else [value for value in values if math.isfinite(value)]
    probe, most_digits, decimals = f"%.{digits - 1}e", 1, 0
    for size in sorted(map(abs, finite)):
        mantissa, _, power = (probe % size).partition("e")
        needed = len(mantissa.rstrip("0")) - 1 or 1
        if needed > most_digits:
            most_digits = needed
        if (places := needed - int(power) - 1) > decimals:
            decimals = places
        if needed == digits and size:
            break  # No larger value can need more of either.
    scientific_width = most_digits + (most_digits > 1) + 4 + (min(finite, default=0) < 0)
    form = f"%.{decimals}f"
    cells = [form % (value + 0.0) for value in values]
    if max(map(len, cells)) > scientific_width:
        form = f"%.{most_digits - 1}e"
        cells = [form % (value + 0.0) for value in values]
    return cells if is_finite else [_SPECIAL.get(cell, cell) for cell in cells]


def format_number(value: float, digits: int = 15) -> str:
    return format_together((value,), digits)[0]


def quote_name(name: str) -> str:
    """The name as a formula must write it."""
    if _PLAIN_NAME.fullmatch(name) and name not in _RESERVED:
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"

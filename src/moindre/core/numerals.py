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
    probe = f"%.{digits - 1}e"
    most_digits, decimals, left, negative = 1, 0, 1, False
    for value in values:
        if math.isfinite(value):
            mantissa, _, power = (probe % abs(value)).partition("e")
            exponent, needed = int(power), len(mantissa.rstrip("0")) - 1 or 1
            if needed > most_digits:
                most_digits = needed
            if needed - exponent - 1 > decimals:
                decimals = needed - exponent - 1
            width = exponent + 1 if exponent > 0 else 1
            if value < 0:
                negative = True
                width += 1
            if width > left:
                left = width
    fixed_width = left + (decimals and decimals + 1)
    scientific_width = negative + most_digits + (most_digits > 1) + 4
    form = f"%.{decimals}f" if fixed_width <= scientific_width else f"%.{most_digits - 1}e"
    return [form % (value + 0.0) if math.isfinite(value) else _SPECIAL[str(value)] for value in values]


def format_number(value: float, digits: int = 15) -> str:
    return format_together((value,), digits)[0]


def quote_name(name: str) -> str:
    """The name as a formula must write it."""
    if _PLAIN_NAME.fullmatch(name) and name not in _RESERVED:
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"

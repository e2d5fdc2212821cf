"""Plain-text tables, with numbers rounded as R prints them."""

import math
from collections.abc import Iterable, Sequence

from moindre.core.numerals import format_together

DIGITS = 4
_EPSILON = 2.220446049250313e-16
_NOTES = "\n\nNotes:\n"
_LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


class Printout(str):
    """Text that shows as itself at a prompt and in a notebook."""

    @property
    def body(self) -> str:
        """Without the notes."""
        return self.partition(_NOTES)[0]

    def __repr__(self) -> str:
        return str.__str__(self)


def printable(text: str) -> str:
    """Control characters spelled out, so that a name in the data cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() or each in "\u00a0\u202f" else ascii(each)[1:-1] for each in text)


def significant(value: float, digits: int = DIGITS) -> str:
    return format_together((float(f"{value:.{digits}g}"),), digits)[0]


def format_p_values(values: Sequence[float], digits: int) -> list[str]:
    """Small and large values each share a format, and those below machine precision are shown as a bound."""
    large = iter(format_together([value for value in values if value >= 1e-4], digits))
    small = iter(format_together([value for value in values if _EPSILON <= value < 1e-4], digits))
    cells = [
        next(large) if value >= 1e-4 else next(small) if value >= _EPSILON else "" if value >= 0 else "NA"
        for value in values
    ]
    if "" not in cells:
        return cells
    bound = "< 2.2e-16" if digits > 3 else "< 2e-16" if max(map(len, cells)) > 6 else "<2e-16"
    return [cell or bound for cell in cells]


def quantile_table(quantiles: Sequence[float]) -> list[str]:
    largest = max(map(abs, quantiles))
    if 0 < largest < math.inf:
        decimals = max(math.floor(DIGITS + 1.5 - math.log10(largest)), 0)
        quantiles = [round(value, decimals) for value in quantiles]
    cells = format_together(quantiles, DIGITS)
    row = f"%{max(6, *map(len, cells))}s " * 5
    return [row % ("Min", "1Q", "Median", "3Q", "Max"), row % tuple(cells)]


def _stars(p: float) -> str:
    return "***" if p <= 0.001 else "** " if p <= 0.01 else "*  " if p <= 0.05 else ".  " if p <= 0.1 else "   "


def coefficient_table(
    names: Iterable[str],
    estimates: list[float],
    errors: list[float],
    statistics: list[float],
    p: list[float],
    test: str,
    undefined: str = "NA",
) -> list[str]:
    """Estimates and errors share their decimals: enough for four digits of the smallest.

    An aliased row is all NA, and `undefined` stands for any other figure that is not a number.
    """
    both = estimates + errors
    smallest = min([size for size in map(abs, both) if 0 < size < math.inf], default=1.0)
    decimals = max(DIGITS - 1 - math.floor(math.log10(smallest)), 1)
    cells = format_together([round(value, decimals) for value in both], DIGITS)
    tests = format_together([round(value, DIGITS - 1) for value in statistics], DIGITS)
    labels, p_cells = list(map(printable, names)), format_p_values(p, DIGITS - 1)
    if "NaN" in tests:
        blanks = ["NA" if math.isnan(value) else undefined for value in estimates] * 2
        cells, tests, p_cells = (
            [blank if cell in ("NaN", "NA") else cell for cell, blank in zip(column, blanks)]
            for column in (cells, tests, p_cells)
        )
    width = max(map(len, cells))
    row = (
        f"%-{max(map(len, labels))}s %{max(width, 8)}s %{max(width, 10)}s "
        f"%{max(7, *map(len, tests))}s %{max(8, *map(len, p_cells))}s"
    )
    header = row % ("", "Estimate", "Std. Error", f"{test} value", f"Pr(>|{test}|)")
    columns = (labels, cells, cells[len(labels) :], tests, p_cells)
    stars = list(map(_stars, p))
    if not "".join(stars).strip():
        return [header, *[row % each for each in zip(*columns)]]
    row += " %s"
    return [header, *[row % each for each in zip(*columns, stars)], "---", _LEGEND]


def plain_table(labels: Sequence[str], columns: Sequence[tuple[str, Sequence[str]]]) -> list[str]:
    cells = [[printable(header), *column] for header, column in columns]
    labels = ["", *map(printable, labels)]
    row = f"%-{max(map(len, labels))}s" + "".join(f" %{max(map(len, column))}s" for column in cells)
    return [row % each for each in zip(labels, *cells)]


def tests_table(labels: Sequence[str], headers: Sequence[str], columns: list[list[float]]) -> list[str]:
    """The last column holds p-values."""
    cells = [format_together([round(value, DIGITS - 1) for value in column], DIGITS) for column in columns[:-1]]
    cells += [format_p_values(columns[-1], DIGITS - 1)]
    if not "".join(stars := list(map(_stars, columns[-1]))).strip():
        return plain_table(labels, list(zip(headers, cells)))
    return [*plain_table(labels, [*zip(headers, cells), ("", stars)]), "---", _LEGEND]


def with_notes(lines: list[str], notes: Sequence[str]) -> Printout:
    body = "\n".join(lines)
    return Printout(body + _NOTES + "\n".join([f"- {printable(note)}" for note in notes]) if notes else body)

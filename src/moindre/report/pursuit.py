"""The printed summary of a projection pursuit fit."""

from collections.abc import Sequence
from typing import Any

from moindre.core.numerals import format_together
from moindre.report.text import DIGITS, Printout, plain_table, printable, with_notes


def _lines(frame: Any) -> list[str]:
    columns = [(str(name), format_together(values.tolist(), DIGITS)) for name, values in frame.items()]
    return plain_table(
        list(map(str, frame.index)), [(name, [cell.replace("NaN", "") for cell in cells]) for name, cells in columns]
    )


def ppr_printout(call: str, fits: Any, directions: Any, importance: Any, notes: Sequence[str]) -> Printout:
    lines = [
        *("Call:", printable(call), ""),
        *("Goodness of fit, by number of terms:", *_lines(fits), ""),
        *("Projection direction vectors ('alpha'):", *_lines(directions), ""),
        *("Importance of ridge terms ('beta'):", *_lines(importance)),
    ]
    return with_notes(lines, notes)

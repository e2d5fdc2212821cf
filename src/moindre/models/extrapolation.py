"""Points out predictions of a flexible model that lie far outside the response's range in its training rows.

An offset may rightly carry a prediction anywhere, so both the range and the predictions are taken without it.
"""

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import Doubt, counted
from moindre.core.summaries import Extent

# How many widths of the range beyond either end is far. Held-out rows of real tables seldom go so far.
_FAR = 0.5


def response_range(y: Array, weights: Array | None = None) -> Extent:
    """Of the rows that have weight. `y` is (rows,) or (rows, responses). Ranges merge, as summaries do."""
    counting = y if weights is None else y[weights > 0]
    return Extent.of(counting)


def extrapolation_notes(predicted: Array, seen: Extent | None, label: str, is_held_back: bool = False) -> list[str]:
    """`predicted` is shaped as the response was. A model file of version 1 has no range, so `seen` is then None.

    `is_held_back` says that the model bounds these predictions before it gives them.
    """
    if seen is None:
        return []
    margin = _FAR * (seen.high - seen.low)
    is_far = ((predicted < seen.low - margin) | (predicted > seen.high + margin)) & (margin > 0)
    rows = np.flatnonzero(is_far if is_far.ndim == 1 else is_far.any(axis=1))
    if not len(rows):
        return []
    ends = f" ({np.min(seen.low):.4g} to {np.max(seen.high):.4g})" if np.size(seen.low) == 1 else ""
    verb = "would be" if is_held_back else "is" if len(rows) == 1 else "are"
    found = f"{counted(len(rows), 'row')} {verb} predicted far outside the training range of {label}{ends}"
    outcome = ", but for the bounds of the model" if is_held_back else ""
    advice = f"The first is at position {rows[0]:,}, counting from 0. Check for mistyped or extreme predictors."
    return [Doubt(f"{found}{outcome}. {advice}")]

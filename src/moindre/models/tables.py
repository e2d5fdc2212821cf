"""The tables that read alike across models."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from moindre.core.arrays import Array

if TYPE_CHECKING:
    import pandas as pd

TIDY_COLUMNS = ("term", "estimate", "std_error", "statistic", "p_value")


def untested(estimates: "pd.DataFrame") -> "pd.DataFrame":
    """The `tidy` of a model without standard errors: the usual columns, and then its own."""
    return estimates.reindex(columns=list(dict.fromkeys([*TIDY_COLUMNS, *estimates])))


def by_row(fitted: Array, residuals: Array, labels: Any, outputs: Sequence[str]) -> "pd.DataFrame":
    """The `augment` of a model without leverage. Several outputs are grouped under `fitted` and `resid`."""
    import pandas as pd

    names = ["fitted", "resid"]
    columns = names if len(outputs) == 1 else pd.MultiIndex.from_product([names, outputs])
    return pd.DataFrame(np.column_stack([fitted, residuals]), labels, columns)

"""Assigns rows to cross-validation folds, numbered from 1."""

from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError, OptionError, check_count
from moindre.data.columns import Column, as_factor, missing
from moindre.data.table import Table

FEWEST_FOLDS = 2


def random_folds(strata: Array, n_folds: int, seed: int) -> Array:
    """Folds of nearly equal size, over which each stratum is spread as evenly as it can be."""
    check_count("nfolds", n_folds, FEWEST_FOLDS)
    check_count("seed", seed, 0)
    if n_folds > (count := int((strata >= 0).sum())):
        raise DataError(f"There are too few rows ({count:,}) for {n_folds:,} folds. Use a smaller nfolds.")
    order = np.random.default_rng(seed).permutation(len(strata))
    if strata.any():
        order = order[np.argsort(strata[order], kind="stable")]
    folds = np.empty(len(strata), np.int32)
    folds[order] = np.arange(len(strata)) % n_folds + 1
    return folds


def given_folds(foldid: Column, positions: Array, table: Table, role: str = "foldid") -> Array:
    """Any labels serve; they are numbered in their sorted order."""
    own: Any = foldid[positions]
    if (absent := missing(own)).any():
        raise DataError(f"{role} is missing in {table.row_name(int(positions[absent.argmax()]))}.")
    factor = as_factor(own)
    present = factor.present()
    if present.sum() < FEWEST_FOLDS:
        raise OptionError(f"{role} must have at least {FEWEST_FOLDS} different values.")
    return factor.lookup(present.cumsum(), 0).astype(np.int32)

"""Assigns rows to cross-validation folds, numbered from 1."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from moindre.core.arrays import Array, scrambled
from moindre.core.errors import DataError, OptionError, check_count
from moindre.data.columns import Column, as_factor, missing
from moindre.data.source import Source

FEWEST_FOLDS = 2
MOST_LISTED_ROWS = 2**21


@dataclass(frozen=True)
class HashedFolds:
    """Stands for an array of folds too long to hold. Each run of `count` rows has one in every fold."""

    count: int
    seed: int

    def max(self) -> int:
        return self.count

    def __getitem__(self, positions: Array) -> Array:
        run, place = np.divmod(positions, self.count)
        turn = scrambled(run.astype(np.uint64) + np.uint64(self.seed % 2**32 << 32)) >> np.uint64(33)
        return (place + turn.astype(np.intp)) % self.count + 1  # type: ignore[no-any-return]


Folds = Array | HashedFolds


def folds_by_position(n_rows: int, n_folds: int, seed: int) -> Folds:
    check_count("nfolds", n_folds, FEWEST_FOLDS)
    check_count("seed", seed, 0)
    return (
        HashedFolds(n_folds, seed)
        if n_rows > MOST_LISTED_ROWS
        else random_folds(np.zeros(n_rows, np.int8), n_folds, seed)
    )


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


def given_folds(foldid: Column, positions: Array, table: Source, role: str = "foldid") -> Array:
    """Any labels serve; they are numbered in their sorted order."""
    own: Any = foldid[positions]
    if (absent := missing(own)).any():
        raise DataError(f"{role} is missing in {table.row_name(int(positions[absent.argmax()]))}.")
    factor = as_factor(own)
    present = factor.present()
    if present.sum() < FEWEST_FOLDS:
        raise OptionError(f"{role} must have at least {FEWEST_FOLDS} different values.")
    return factor.lookup(present.cumsum(), 0).astype(np.int32)

"""What the fit of every model offers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import OptionError
from moindre.data.columns import Level
from moindre.design.learning import Learning

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """An immutable result. Tables are built when asked for, so changing one never changes the fit."""

    notes: tuple[str, ...]
    _learning: Learning
    _glance: Mapping[str, float]

    @property
    def formula(self) -> str:
        return self._learning.design.formula

    def summary(self) -> str:
        raise NotImplementedError

    def glance(self) -> "pd.Series[float]":
        """The figures that describe the fit as a whole."""
        import pandas as pd

        return pd.Series(self._glance, dtype=float)

    def __repr__(self) -> str:
        return str.__str__(self.summary())


def class_labels(codes: Array, levels: tuple[Level, ...]) -> Array:
    """The original labels for positions among `levels`. NaN gives NaN among numbers, and otherwise None."""
    if not levels:
        raise OptionError("type='class' needs a response of classes.")
    absent = np.isnan(codes)
    positions = np.where(absent, len(levels), codes).astype(np.intp)
    is_text, is_number = isinstance(levels[0], str), type(levels[0]) in (int, float)
    if not absent.any():
        return np.array(levels, dtype=object if is_text else None)[positions]
    return np.array([*levels, np.nan] if is_number else [*levels, None], dtype=None if is_number else object)[positions]

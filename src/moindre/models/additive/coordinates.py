"""The coefficients that are solved for: those of the design's columns, less constraints and aliased directions."""

from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import OptionError
from moindre.core.summaries import Extent
from moindre.data.table import Chunk
from moindre.design.design import Design
from moindre.design.rows import Rows
from moindre.design.smooths.building import Smooth
from moindre.design.smooths.covariates import points_of
from moindre.formula.evaluation import evaluate
from moindre.kernels.bases import centred_basis


class Coordinates(NamedTuple):
    basis: Array  # (standardised columns, coefficients)
    penalties: Array  # (smoothing parameters, coefficients)
    owners: Array  # each coefficient's smooth, or -1
    penalty_owners: list[int]

    def only(self, keep: Array) -> "Coordinates":
        return self._replace(basis=self.basis[:, keep], penalties=self.penalties[:, keep], owners=self.owners[keep])


def _centred(smooth: Smooth, means: Array) -> tuple[Array, Array]:
    """A basis of the functions of mean zero, and their penalties."""
    basis, pivot = centred_basis(means, smooth.penalties)
    if pivot < 0:
        # Only a penalty of order zero leaves no free function; it is then a multiple of the identity.
        return np.linalg.qr(means[:, None], mode="complete").Q[:, 1:], smooth.penalties[:, 1:]
    return basis, np.concatenate([smooth.penalties[:, :pivot], smooth.penalties[:, pivot + 1 :]], axis=1)


def coordinates_of(rows: Rows, smooths: list[Smooth], n_parametric: int, sums: Array, select: bool) -> Coordinates:
    """`sums` are those of the standardised columns, without weights."""
    standardisation, width = rows.standardisation, rows.design.width
    means = sums / rows.census.n_complete + standardisation.shift
    means = means if standardisation.scale is None else means / standardisation.scale
    basis, owners = np.zeros((width, width)), np.full(width, -1)
    penalties = np.zeros((sum(len(smooth.penalties) + 1 for smooth in smooths), width))
    penalty_owners, at = list[int](), n_parametric
    for number, smooth in enumerate(smooths):
        size = smooth.penalties.shape[1]
        if smooth.is_centred:
            # The levels of a `by` share one constraint, over all the rows.
            own, diagonals = _centred(smooth, means[smooth.term.start : smooth.term.stop].reshape(-1, size).sum(axis=0))
        else:
            own, diagonals = np.eye(size), smooth.penalties
        if select and len(diagonals) and (is_free := ~diagonals.any(axis=0)).any():
            diagonals = np.vstack([diagonals, is_free])
        span, first = slice(at, at + own.shape[1]), len(penalty_owners)
        basis[smooth.columns, span] = own
        owners[span] = number
        penalties[first : first + len(diagonals), span] = diagonals
        penalty_owners += [number] * len(diagonals)
        at = span.stop
    basis = standardisation.from_data_units(basis[:, :at])
    basis[:n_parametric, :n_parametric] = np.eye(n_parametric)
    return Coordinates(basis, penalties[: len(penalty_owners), :at], owners[:at], penalty_owners)


def sp_units(rows: Rows, smooths: list[Smooth], coordinates: Coordinates) -> Array:
    """What mgcv's `sp` of one is here. It scales a penalty's 1-norm to the square of its basis's infinity-norm."""
    penalised = [(number, smooth) for number, smooth in enumerate(smooths) if len(smooth.penalties)]
    design = rows.design

    def largest_rows(chunk: Chunk) -> Extent:
        return Extent(0.0, np.array([_row_norms(design, smooth, chunk).max() for _, smooth in penalised]))

    units = np.ones(len(coordinates.penalty_owners))
    norms = rows.reduce_complete(largest_rows) if penalised else None
    for (number, smooth), norm in zip(penalised, () if norms is None else norms.high):
        rotation = smooth.rotation
        for at, diagonal in enumerate(smooth.penalties, start=coordinates.penalty_owners.index(number)):
            size = 1.0 if rotation is None else np.abs(rotation * diagonal @ rotation.T).sum(axis=0).max()
            units[at] = (norm * norm or 1.0) / size
    return units


def _row_norms(design: Design, smooth: Smooth, chunk: Chunk) -> Array:
    """The sum of each row's absolute values in the usual basis, before any `by`."""
    if smooth.rotation is not None:
        values = evaluate(design.variables[smooth.term.parts[0].variable].expression, chunk)
        return np.abs(smooth.rotation @ np.asarray(values)).sum(axis=0)  # type: ignore[no-any-return]
    slopes = [at for at in smooth.specification.variables if not design.variables[at].levels]
    norms = np.ones(chunk.n_rows)
    for values in points_of(design, slopes, chunk):
        norms = norms * np.abs(np.atleast_2d(values)).sum(axis=0)
    return norms


def given_sp(smooths: list[Smooth], coordinates: Coordinates, sp: Any) -> Array:
    """An entry per smoothing parameter, negative where it is to be estimated. A term's own `sp` comes first."""
    owners = np.array(coordinates.penalty_owners)
    given = np.full(len(owners), -1.0) if sp is None else np.atleast_1d(sp)
    if given.shape != owners.shape or given.dtype.kind not in "fiu" or not np.isfinite(given).all():
        raise OptionError(f"sp must have {len(owners)} numbers, one for each penalty; a negative one is estimated.")
    given = given.astype(float)
    for number, smooth in enumerate(smooths):
        if own := smooth.specification.sp:
            if len(own) != (count := int((owners == number).sum())):
                raise OptionError(f"The sp of {smooth.label} must have {count} numbers, one for each penalty.")
            given[owners == number] = own
    return given

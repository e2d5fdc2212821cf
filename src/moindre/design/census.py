"""What the first pass learns about the rows, whatever the model: how many count, and why the others do not."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import DataError, Doubt, counted, listing
from moindre.core.families import Family, weighted_sum
from moindre.core.summaries import Extent
from moindre.data.table import Table
from moindre.design.design import Design


class Census(NamedTuple):
    """A summary. `nobs` and `y` leave out the rows of no weight."""

    n_complete: int
    nobs: int
    total_weight: float
    total_y: float
    y: Extent
    n_fractional: int  # rows whose count is not a whole number, in a discrete family
    gaps: Counter[tuple[str, str]] | None
    fingerprints: list[tuple[int, tuple[Array, int]]]  # by the start of each chunk, with its count of complete rows

    @property
    def mean_y(self) -> float:
        return self.total_y / self.total_weight


def take_census(
    block: Block, gaps: Counter[tuple[str, str]] | None, sums: Array, design: Design, family: Family, table: Table
) -> Census:
    y, weights = block.y, block.weights
    if weights is not None and (weights < 0).any():
        row = int((weights < 0).argmax())
        raise DataError(
            f"The weight is negative in {table.row_name(block.positions[row] - table.start)}. It must be zero or more."
        )
    counting = y if weights is None else y[weights > 0]
    extent = (
        Extent(counting.item(counting.argmin()), counting.item(counting.argmax()))
        if len(counting)
        else Extent(np.inf, -np.inf)
    )
    if len(counting) and not (family.allows(extent.low) and family.allows(extent.high)):
        row = int((~family.allows(y) & (True if weights is None else weights > 0)).argmax())
        found = "has a negative count" if block.trials is not None else f"is {y[row]:g}"
        raise DataError(
            f"The response {design.response.label} {found} in {table.row_name(block.positions[row] - table.start)}, "
            f"but in a {family.name} model it must be {family.domain}."
        )
    n_fractional = 0
    if family.discrete:
        counts = y * weights if weights is not None and family.base_name == "binomial" else y
        n_fractional = int(np.count_nonzero(np.abs(counts - np.rint(counts)) > (0.0 if weights is None else 1e-7)))
    total_weight = len(y) if weights is None else float(weights.sum())
    return Census(
        len(y),
        len(counting),
        total_weight,
        weighted_sum(y, weights),
        extent,
        n_fractional,
        gaps,
        [(block.start, (sums, len(y)))],
    )


def _causes(census: Census, kind: str) -> str:
    gaps = sorted((census.gaps or Counter()).items(), key=lambda gap: (-gap[1], gap[0]))
    return listing(f"{name} ({count:,})" for (cause, name), count in gaps if cause == kind)


def check_enough_rows(census: Census, n_rows: int) -> None:
    if census.nobs >= 2:
        return
    if census.n_complete >= 2:
        found = "Every weight is zero" if census.nobs == 0 else "Only one row has a weight above zero"
        raise DataError(f"{found}, which leaves too few rows to fit.")
    found = "There are no rows" if census.n_complete == 0 else "One row is too few rows"
    for (cause, name), count in (census.gaps or {}).items():
        if count == n_rows:
            raise DataError(f"{found} to fit: {name} is {cause} in every row. Leave it out of the formula.")
    why = [f"{cause} in {names}" for cause in ("missing", "undefined") if (names := _causes(census, cause))]
    raise DataError(
        f"{found} to fit: " + (f"values are {' and '.join(why)}." if why else "a model needs at least two.")
    )


def check_response_varies(census: Census, design: Design, family: Family) -> None:
    """A constant response still has something to explain beside an offset, unless it lies on the boundary."""
    value, response = census.y.low, design.response
    if value != census.y.high or (design.offsets and not family.at_boundary(np.array([value]))[0]):
        return
    if response.levels or family.base_name == "binomial":
        shown = repr(response.suffixes[int(value)]) if response.levels else f"{value:g}"
        raise DataError(f"The response {response.label} has a single class, {shown}: there is nothing to explain.")
    raise DataError(f"The response {response.label} is constant, {value:g} in every row: there is nothing to explain.")


def _most_rows_lost(gaps: Counter[tuple[str, str]], n_complete: int, n_rows: int) -> Doubt:
    """It blames whatever has at least half as many gaps as the worst."""
    most = max(gaps.values())
    culprits = dict.fromkeys(name for (_, name), count in gaps.most_common() if 2 * count >= most)
    return Doubt(
        f"Only {n_complete:,} of {n_rows:,} rows are complete, chiefly because of {listing(culprits)}, and they may "
        "not be typical. Fill in the gaps; or to do without a predictor, take it out of both the formula and the data."
    )


def census_notes(census: Census, n_rows: int) -> list[str]:
    notes: list[str] = []
    if census.gaps:
        dropped = f"Dropped {n_rows - census.n_complete:,} of {counted(n_rows, 'row')}"
        lacking = _causes(census, "missing")
        notes.append(f"{dropped}; missing values: {lacking}." if lacking else f"{dropped}.")
        if undefined := _causes(census, "undefined"):
            notes.append(Doubt(f"Rows were dropped because the formula is undefined for their values: {undefined}."))
        if 2 * census.n_complete < n_rows:
            notes.append(_most_rows_lost(census.gaps, census.n_complete, n_rows))
    if census.nobs < census.n_complete:
        notes.append(f"Rows of zero weight do not count as observations: {census.n_complete - census.nobs:,}.")
    return notes

"""Learns each smooth from the complete rows, and adds its columns to a design.

Every basis is rotated so that its penalties are diagonal, tensor products included. Columns are built before their
constraint, which needs their means: the solver imposes it on the cross-products.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dsyevd

from moindre.core.arrays import Array, scrambled
from moindre.core.errors import DataError, Doubt, FormulaError, OptionError, check_choice
from moindre.core.summaries import Extent, merge
from moindre.core.threads import map_reduce
from moindre.data.columns import Column
from moindre.data.frames import numbered
from moindre.design.design import Design, ModelTerm, Part
from moindre.design.smooths import thin_plate
from moindre.design.smooths.covariates import Covariates, Distinct
from moindre.design.smooths.cubic import Basis, Functions, cubic_regression, p_spline
from moindre.design.smooths.other_knots import Approximation, Attempts, Discrepancy, on_other_knots
from moindre.design.smooths.specification import Margin, Specification
from moindre.design.variables import Variable
from moindre.formula.syntax import Learned, Name

MAX_COLUMNS = 5_000
_FEWEST_THREADED_ROWS = 50_000
_POINTS_BETWEEN = 300
# How many times the range may be that of the middle nine tenths of the values.
_COARSE_STRETCH, _MOST_STRETCH = 20, 1e5


@dataclass(frozen=True, eq=False)
class Tensor:
    """Every product of one function from each margin, the last margin varying fastest."""

    margins: tuple[Functions, ...]
    sizes: tuple[int, ...]  # how many predictors each margin takes

    def __call__(self, *columns: Column) -> Array:
        ends = np.cumsum([0, *self.sizes]).tolist()
        parts = [margin(*columns[start:stop]) for margin, start, stop in zip(self.margins, ends, ends[1:])]
        return reduce(lambda left, right: (left[:, None] * right).reshape(len(left) * len(right), -1), parts)


class Smooth(NamedTuple):
    """One smooth of a summary: a term, or with a factor as its `by`, one level's part of a term."""

    label: str
    columns: slice
    term: ModelTerm
    specification: Specification
    penalties: Array  # (penalties, columns): their diagonals
    rotation: Array | None  # from these coefficients to the usual basis, in which `sp` is measured
    is_centred: bool
    level: int | None = None


class _Learned(NamedTuple):
    functions: Functions
    penalty: Array  # a diagonal
    rotation: Array
    note: str
    points: Array  # (dimension, points): some of the data's, if the term may be re-expressed
    exact: Functions | None  # if `functions` approximate a thin-plate basis
    holds_values: bool


class Smooths(NamedTuple):
    design: Design
    smooths: list[Smooth]
    notes: list[str]
    discrepancies: dict[Specification, Discrepancy]  # of the terms that were re-expressed on other knots
    revealing: tuple[str, ...]  # the labels of those whose knots are the data's values


def add_smooths(
    design: Design,
    specifications: tuple[Specification, ...],
    rows: Covariates,
    knots: Mapping[str, Any],
    attempts: Attempts,
) -> Smooths:
    for name in knots:
        check_choice(
            "A key of knots", name, [design.variables[at].label for each in specifications for at in each.variables]
        )

    def learn(specification: Specification) -> list[list[_Learned]]:
        margins = [margin for margin in specification.margins if margin.basis != "re"]
        return [[_learn_margin(design, specification, margin, rows, knots, attempts) for margin in margins]]

    learned = (
        [margins for each in specifications for margins in learn(each)]
        if rows.n_rows < _FEWEST_THREADED_ROWS or not specifications
        else map_reduce(learn, specifications, merge)
    )
    smooths, notes, discrepancies, revealing = [], list(rows.notes), {}, []
    for specification, margins in zip(specifications, learned):
        design, parts = _add_term(design, specification, margins)
        smooths += _smooths_of(design, specification, margins, parts, rows)
        notes += [margin.note for margin in margins if margin.note]
        if any(margin.exact for margin in margins):
            discrepancies[specification] = _discrepancy(specification, margins)
        if any(margin.holds_values for margin in margins):
            revealing.append(specification.label)
    if len({smooth.label for smooth in smooths}) < len(smooths):
        labels = [smooth.label for smooth in smooths]
        smooths = [
            each._replace(label=each.label + "'" * labels[:at].count(each.label)) for at, each in enumerate(smooths)
        ]
    return Smooths(design, smooths, notes, discrepancies, tuple(revealing))


def _functions_of(specification: Specification, margins: list[Functions]) -> Functions:
    sizes = tuple(len(margin.variables) for margin in specification.margins)
    return Tensor(tuple(margins), sizes) if len(margins) > 1 else margins[0]  # type: ignore[return-value]


def _paired(groups: list[Array], count: int) -> Array:
    """`count` points that take their coordinates from each of these (dimension, points), in an irregular order."""
    parts = []
    for number, group in enumerate(groups):
        size = max(count, group.shape[1])
        order = np.argsort(scrambled(np.arange(number * size, (number + 1) * size, dtype=np.uint64)))
        parts.append(group[:, order[:count] % group.shape[1]])
    return np.vstack(parts)


def _discrepancy(specification: Specification, margins: list[_Learned]) -> Discrepancy:
    """At each margin's points, paired irregularly. Within a margin, more points combine its predictors anew."""
    groups = [margin.points for margin in margins]
    if len(groups) > 1:
        points = _paired(groups, max(group.shape[1] for group in groups))
    elif len(groups[0]) > 1:
        points = np.hstack([groups[0], _paired(list(groups[0][:, None]), _POINTS_BETWEEN)])
    else:
        points = groups[0]
    columns = list(points)
    values = _functions_of(specification, [margin.functions for margin in margins])(*columns)
    exact = _functions_of(specification, [margin.exact or margin.functions for margin in margins])(*columns)
    return Discrepancy(values, values - exact)


def _part(design: Design, at: int) -> Part:
    variable = design.variables[at]
    return Part(at, "indicators" if variable.levels else "numbers", len(variable.suffixes))


def _add_term(design: Design, specification: Specification, margins: list[_Learned]) -> tuple[Design, int]:
    """And the number of columns for each level of its `by`."""
    variables, inputs = design.variables, [design.variables[at] for at in specification.variables]
    parts = [] if margins else [_part(design, at) for at in specification.variables]
    width = math.prod([len(margin.penalty) for margin in margins] or [part.width for part in parts])
    by = [] if specification.by is None else [_part(design, specification.by)]
    if by and by[0].coding == "numbers" and by[0].width > 1:
        raise FormulaError(f"The by of {specification.label} must be one column.")
    stop = design.width + width * math.prod(part.width for part in by)
    if stop > MAX_COLUMNS:
        raise FormulaError(f"With {specification.label} the model has {stop:,} columns; the limit is {MAX_COLUMNS:,}.")
    if margins:
        functions = _functions_of(specification, [each.functions for each in margins])
        expression = Learned(functions, tuple(each.expression for each in inputs), specification.label)
        columns = tuple([name for each in inputs for name in each.columns])
        numeric = tuple([name for each in inputs for name in each.numeric_columns])
        parts = [Part(len(variables), "numbers", width)]
        variables = (*variables, Variable(specification.label, expression, columns, numeric, numbered(".", width)))
    term = ModelTerm(specification.label, (*parts, *by), design.width, stop)
    return design.extended(variables, term), width


def _smooths_of(
    design: Design, specification: Specification, margins: list[_Learned], width: int, rows: Covariates
) -> list[Smooth]:
    term, is_centred = design.terms[-1], bool(margins) and specification.kind != "ti"
    if not margins:
        _check_grouped(design, specification, rows)
    diagonals = [margin.penalty for margin in margins] or [np.ones(width)]
    spread = diagonals if len(diagonals) == 1 else [each.ravel() for each in np.meshgrid(*diagonals, indexing="ij")]
    penalties = np.array([own for own, margin in zip(spread, specification.margins) if not margin.is_fixed])
    penalties = penalties.reshape(len(penalties), width)
    rotation = reduce(np.kron, [margin.rotation for margin in margins]) if margins else None
    whole = Smooth(term.label, slice(term.start, term.stop), term, specification, penalties, rotation, is_centred)
    if specification.by is None:
        return [whole]
    by = design.variables[specification.by]
    if not by.levels:
        extent = rows.reduce((specification.by,), lambda points: Extent(points[0].min(), points[0].max()))
        if extent.low == extent.high == 0:
            raise DataError(f"The by of {term.label}, {by.label}, is zero in every row. Leave the term out.")
        is_constant = bool(extent.low == extent.high)
        return [whole._replace(label=f"{term.label}:{by.label}", is_centred=is_centred and is_constant)]
    # The first level of an ordered factor is the reference, and gets no smooth.
    starts = list(enumerate(range(term.start, term.stop, width)))[by.ordered :]
    return [
        whole._replace(
            label=f"{term.label}:{by.label}{by.suffixes[level]}", columns=slice(start, start + width), level=level
        )
        for level, start in starts
    ]


def _check_grouped(design: Design, specification: Specification, rows: Covariates) -> None:
    """Without a factor, a random effect is a single slope. For a column of whole numbers, that is never meant."""
    if any(design.variables[at].levels for at in specification.variables):
        return
    for at in specification.variables:
        variable = design.variables[at]
        if isinstance(variable.expression, Name) and not rows.reduce((at,), lambda points: np.any(points[0] % 1)):
            name = variable.label
            raise DataError(
                f"{name} holds whole numbers, so the random effect {specification.label} would be one slope, not an "
                f"effect for each group. Write factor({name}) there if they number groups, or I({name}) for the slope."
            )


def check_margins(design: Design, specifications: tuple[Specification, ...]) -> list[tuple[int, ...]]:
    """The variables of each margin that takes numbers."""
    found = []
    for specification in specifications:
        for margin in specification.margins:
            for variable in [design.variables[at] for at in margin.variables] if margin.basis != "re" else ():
                if variable.levels or len(variable.suffixes) > 1:
                    raise DataError(
                        f"{specification.label} needs one column of numbers, but {variable.label} has labels or "
                        'several columns. A factor can be a term of its own, a by, or a random effect with bs = "re".'
                    )
            found += [margin.variables] * (margin.basis != "re")
    return found


def _dimension(specification: Specification, margin: Margin, count: int, order: int) -> tuple[int, str]:
    """How many functions `count` different points allow, and a note if that is fewer than the default."""
    size, label = len(margin.variables), specification.label
    free = thin_plate.n_polynomials(size, order) if margin.basis == "tp" else 2
    least = max(free + 1, 3 + (margin.basis in ("cc", "ps")))
    default = 5**size if specification.kind != "s" else free + (8, 27, 100)[min(size, 3) - 1]
    if count < least:
        raise DataError(
            f"{label} has only {count} distinct values, too few for a smooth. Use a linear term or a factor."
        )
    if margin.k is None:
        return min(default, count), f"{label} has only {count} distinct values, so its k is {count}." * (
            count < default
        )
    if margin.k > count:
        raise DataError(f"{label} has k = {margin.k}, but only {count} distinct values: k can be at most {count}.")
    return max(margin.k, least), f"{label} needs a k of at least {least}, which is used." * (margin.k < least)


def _learn_margin(
    design: Design,
    specification: Specification,
    margin: Margin,
    rows: Covariates,
    knots: Mapping[str, Any],
    attempts: Attempts,
) -> _Learned:
    labels = [design.variables[at].label for at in margin.variables]
    data = rows.distinct(margin.variables)
    distinct = data.points
    is_compared = any(each.basis == "tp" for each in specification.margins)
    points = data.thinned(thin_plate.MOST_KNOTS).points if is_compared else np.empty((len(labels), 0))
    order = (margin.orders or (0,))[0] or thin_plate.default_order(len(labels))
    given = _given_knots(labels, knots)
    if given is not None and margin.basis == "tp" and given.shape[1] < (margin.k or 3):
        raise OptionError(f"{specification.label} needs at least k knots, but has {given.shape[1]}.")
    doubt = _gap_note(specification, margin, labels[0], distinct) if given is None else ""
    is_placed = given is not None and (margin.basis == "tp" or given.shape[1] > 2)
    k, note = _dimension(
        specification, margin, (given if given is not None and is_placed else distinct).shape[1], order
    )
    try:
        if margin.basis == "tp":
            basis = attempts.exact[margin] = attempts.exact.get(margin) or thin_plate.thin_plate(data, given, k, order)
            if given is None:
                grid = attempts.grids[specification]
                basis = basis._replace(functions=on_other_knots(basis.functions, points, k, grid))
        elif margin.basis == "ps":
            basis = p_spline(distinct[0], k, None if given is None else given[0], margin.orders)
        else:
            basis = cubic_regression(distinct[0], k, None if given is None else given[0], margin.basis == "cc")
        if specification.kind != "s":
            basis = _for_tensor(basis, specification, margin, distinct, rows)
        values, rotation, failed = dsyevd(basis.penalty)
        if failed or not math.isfinite(values[-1]):
            raise np.linalg.LinAlgError
    except FormulaError as error:
        raise FormulaError(f"In {specification.label}: {error}.") from None
    except np.linalg.LinAlgError:
        raise DataError(f"The basis of {specification.label} overflows. Change the units of its predictors.") from None
    values = np.maximum(values / values[-1], 1e-16)
    values[: basis.n_unpenalised] = 0.0
    functions, exact = basis.functions.combined(rotation), None
    if isinstance(functions, Approximation):
        exact = functions.exact
        functions = functions.functions
    holds_values = margin.basis == "tp" and given is None and exact is None
    return _Learned(functions, values, rotation, doubt or note, points, exact, holds_values)


def _gap_note(specification: Specification, margin: Margin, name: str, distinct: Array) -> str:
    """These bases spread their functions over the range, so a wild value leaves few or none for the other rows."""
    if margin.basis not in ("tp", "ps") or len(distinct) > 1 or distinct.shape[1] < 20:
        return ""
    values, edge = distinct[0], distinct.shape[1] // 20
    ratio = (values[-1] - values[0]) / (values[-1 - edge] - values[edge])
    far = values[-1] if values[-1] - values[-1 - edge] > values[edge] - values[0] else values[0]
    cause = f"{name} has values such as {far:g}, far from the rest,"
    remedy = 'Correct them, take a log, or use bs = "cr".'
    if margin.basis == "tp" and ratio > _MOST_STRETCH:
        raise DataError(f"{cause} so the basis of {specification.label} would be all rounding error. {remedy}")
    is_coarse = ratio > (_COARSE_STRETCH if margin.basis == "ps" else 10 * _COARSE_STRETCH)
    return Doubt(f"{cause} so {specification.label} may miss the curve among the others. {remedy}") if is_coarse else ""


def _given_knots(labels: list[str], knots: Mapping[str, Any]) -> Array | None:
    if not any(label in knots for label in labels):
        return None
    given = [np.atleast_1d(knots.get(label, ())) for label in labels]
    if any(
        each.dtype.kind not in "fiu" or each.shape != given[0].shape[:1] or len(each) < 2 or not np.isfinite(each).all()
        for each in given
    ):
        raise OptionError(
            f"knots needs a list of two or more numbers for each of {', '.join(labels)}, all of one length."
        )
    return Distinct.of([each.astype(float) for each in given]).points


def _summed(functions: Functions, points: list[Array]) -> Any:
    return sum(functions(*(x[at : at + 20_000] for x in points)).sum(axis=1) for at in range(0, len(points[0]), 20_000))


def _for_tensor(basis: Basis, specification: Specification, margin: Margin, distinct: Array, rows: Covariates) -> Basis:
    """A tensor penalty adds over a margin's coefficients, so they are made values of the function (Wood, 2006)."""
    functions, penalty, n_free = basis
    if specification.kind == "ti":
        sums = rows.reduce(margin.variables, partial(_summed, functions))
        centred = np.linalg.qr(np.reshape(sums, (-1, 1)), mode="complete").Q[:, 1:]
        functions, penalty, n_free = functions.combined(centred), centred.T @ penalty @ centred, max(n_free - 1, 0)
    if margin.basis in ("tp", "ps") and len(distinct) == 1:
        at_even = functions(np.linspace(distinct[0, 0], distinct[0, -1], len(penalty))).T
        if np.linalg.cond(at_even) < 1e10:
            inverse = np.linalg.inv(at_even)
            functions, penalty = functions.combined(inverse), inverse.T @ penalty @ inverse
    return Basis(functions, penalty, n_free)

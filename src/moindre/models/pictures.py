"""Gathers from a linear or generalised linear fit the numbers that its plots show."""

from typing import TYPE_CHECKING

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import FitError, check_choice
from moindre.core.families import GAUSSIAN
from moindre.core.numerals import quote_name
from moindre.data.columns import Column, Factor, as_factor, label, missing, numbers
from moindre.data.times import like
from moindre.design.design import Design
from moindre.design.learning import OFFSET
from moindre.report.curves import curve_plot
from moindre.report.diagnostics import Diagnostics, diagnostic_panels
from moindre.report.figures import Plot, thinned
from moindre.report.text import significant

if TYPE_CHECKING:
    from moindre.models.parametric import ParametricFit

_CURVE_POINTS = 200
_MOST_CATEGORIES = 60


def diagnostic_plot(fit: "ParametricFit") -> Plot:
    each = fit._fitted.influence(fit._sigma)
    generalised = fit._rows.family != GAUSSIAN
    residuals = each.pearson if generalised else each.resid
    columns = (fit._rows.labels(), each.eta, residuals, each.std_pearson, each.std_deviance, each.hat, each.cooksd)
    counted = Diagnostics(*(column[each.weights > 0] for column in columns))
    return diagnostic_panels(counted, fit._fitted.rank, fit.formula, generalised)


def fit_plot(fit: "ParametricFit", name: str | None, interval: str, level: float) -> Plot:
    rows, design = fit._rows, fit._rows.design
    in_terms = [design.variables[at] for term in design.terms for at in term.variables]
    choices = list(dict.fromkeys(column for variable in in_terms for column in variable.columns))
    if not choices:
        raise FitError("This model has no predictor to plot along.")
    name = choices[0] if name is None else name
    check_choice("column", name, choices)
    check_choice("interval", interval, ("confidence", "prediction"))
    positions, y = rows.collect(_counted_rows).T
    chunk = rows.source.take(positions.astype(np.intp))
    used = {column: chunk.column(column) for column in design.predictor_columns}
    along = as_factor(used[name]) if _is_category(design, name, used[name]) else numbers(used[name])
    grid, ticks, x = _grid(along)
    typical = {column: _typical(values, _is_category(design, column, values)) for column, values in used.items()}
    new = {column: value[np.zeros(len(grid), np.intp)] for column, value in typical.items()} | {name: grid}
    new = {column: like(used[column], values) for column, values in new.items()}
    band = fit.predict(new, interval=interval, level=level, offset=new.get(OFFSET)).to_numpy()
    held = ", ".join(f"{column} = {_spell(value)}" for column, value in typical.items() if column != name)
    shown, across = thinned(len(y)), np.arange(len(ticks)) if isinstance(grid, Factor) else grid
    caption = f"Fit and {100 * level:g}% {interval} {'intervals' if ticks else 'band'}"
    caption += f" ({len(shown):,} of {len(y):,} rows drawn)" * (len(shown) < len(y)) + f"\nat {held}" * bool(held)
    return curve_plot((x[shown], y[shown]), across, band, ticks, (name, _response_name(design)), caption)


def _counted_rows(block: Block) -> Array:
    """The positions and responses of the rows that have weight."""
    both = np.column_stack([block.positions, block.y])
    return both if block.weights is None else both[block.weights > 0]


def _response_name(design: Design) -> str:
    response = design.response
    is_column = [quote_name(column) for column in response.columns] == [response.label]
    name = response.columns[0] if is_column else response.label
    if response.suffixes == ("FALSE", "TRUE"):
        return f"P{name}" if name.startswith("(") and name.endswith(")") else f"P({name})"
    if response.levels:
        return f"P({name} = {label(response.levels[-1])})"
    return f"Proportion, from {name}" if len(response.suffixes) > 1 else name


def _is_category(design: Design, name: str, column: Column) -> bool:
    """Numbers count where they go into a factor and are few: values between them may not be levels."""
    if isinstance(column, Factor):
        return True
    in_factor = any(variable.levels and name in variable.columns for variable in design.predictors)
    return in_factor and len(np.unique(column)) <= max(
        _MOST_CATEGORIES, *(len(each.levels) for each in design.predictors)
    )


def _grid(along: Column) -> tuple[Column, list[str], Array]:
    """Where to predict, the labels there if any, and where the rows lie."""
    if not isinstance(along, Factor):
        return np.linspace(np.nanmin(along), np.nanmax(along), _CURVE_POINTS), [], along
    present = along.present()
    codes = np.flatnonzero(present)
    ticks = [label(along.levels[code]) for code in codes]
    return Factor(codes, along.levels, along.kind), ticks, along.lookup(present.cumsum() - 1.0)


def _typical(column: Column, is_category: bool) -> Column:
    """A column of one value: the commonest, or the median."""
    known = column[~missing(column)]
    if not is_category:
        return np.median(numbers(known), keepdims=True)
    codes = as_factor(known).codes
    return known[np.flatnonzero(codes == np.bincount(codes).argmax())[:1]]


def _spell(value: Column) -> str:
    return label(value.levels[value.codes[0]]) if isinstance(value, Factor) else significant(float(value[0]))

"""Smooths chosen for the user, where no formula names any."""

import numpy as np

from moindre.data.columns import Factor
from moindre.data.table import Table
from moindre.design.learning import adopt_formula_spellings
from moindre.design.smooths.specification import is_smooth
from moindre.formula.syntax import Name
from moindre.formula.terms import Terms, expand

# The default basis has this many functions.
_FEWEST_VALUES = 10


def smoothed_formula(formula: str, table: Table) -> str:
    adopt_formula_spellings(formula, table)
    terms = expand(formula, table.names)
    return formula if (smoothed := with_smooths(terms, table)) is terms else smoothed.text


def with_smooths(terms: Terms, table: Table) -> Terms:
    """Unless there are smooths already, each plain numeric term with enough distinct values becomes one."""
    if any(map(is_smooth, terms.variables)):
        return terms

    def spelled(term: tuple[int, ...]) -> str:
        node = terms.variables[term[0]]
        if len(term) == 1 and isinstance(node, Name) and not isinstance(column := table.column(node.text), Factor):
            for values in (column[:1000], column):
                if len(np.unique(values[~np.isnan(values)])) >= _FEWEST_VALUES:
                    return f"s({terms.label(term)})"
        return terms.label(term)

    parts = [*map(spelled, terms.terms), *(terms.labels[at] for at in terms.offsets)]
    return expand(f"{terms.labels[0]} ~ {' + '.join(parts) or '1'}{'' if terms.intercept else ' - 1'}", ())

"""Smooths chosen for the user, where no formula names any."""

import numpy as np

from moindre.data.columns import Factor
from moindre.data.streams.stream import Stream
from moindre.data.table import Table
from moindre.design.learning import adopt_formula_spellings
from moindre.design.smooths.specification import is_smooth
from moindre.formula.syntax import Name
from moindre.formula.terms import Terms, expand

# The default basis has this many functions.
_FEWEST_VALUES = 10


def smoothed_formula(formula: str, table: Table | Stream) -> str:
    adopt_formula_spellings(formula, table)
    terms = expand(formula, table.names)
    if isinstance(table, Stream):
        table = table.first_rows()
    return formula if (smoothed := with_smooths(terms, table)) is terms else smoothed.text


def with_smooths(terms: Terms, table: Table) -> Terms:
    """Unless there are smooths already, each plain numeric term with enough distinct values becomes one."""
    if any(map(is_smooth, terms.variables)):
        return terms

    def is_smoothable(term: tuple[int, ...]) -> bool:
        node = terms.variables[term[0]]
        if len(term) > 1 or not isinstance(node, Name) or isinstance(column := table.column(node.text), Factor):
            return False
        return any(len(np.unique(values[~np.isnan(values)])) >= _FEWEST_VALUES for values in (column[:1000], column))

    curved = set(filter(is_smoothable, terms.terms))
    # Where the default bases could pass through every row, the curves get half of the spare rows instead.
    spare, size = table.n_rows - 1 - len(terms.terms), ""
    if spare <= (_FEWEST_VALUES - 2) * len(curved) + 1 and curved:
        k = max(spare // (2 * len(curved)), spare > len(curved) + 1) + 2
        curved, size = curved if k > 2 else set(), f", k = {k}"
    parts = [f"s({terms.label(term)}{size})" if term in curved else terms.label(term) for term in terms.terms]
    parts += [terms.labels[at] for at in terms.offsets]
    return expand(f"{terms.labels[0]} ~ {' + '.join(parts) or '1'}{'' if terms.intercept else ' - 1'}", ())

"""Smooths chosen for the user, where no formula names any."""

from moindre.data.columns import Factor
from moindre.data.streams.stream import Stream
from moindre.data.table import Table
from moindre.design.learning import adopt_formula_spellings
from moindre.design.numbers import Numbers, Streamed
from moindre.design.smooths.specification import is_smooth
from moindre.formula.syntax import Name
from moindre.formula.terms import Term, Terms, expand

# The default basis has this many functions.
_FEWEST_VALUES = 10


def smoothed_formula(formula: str, table: Table | Stream) -> str:
    adopt_formula_spellings(formula, table)
    terms = expand(formula, table.names)
    names = list(_plain_columns(terms).values())
    if not names or any(map(is_smooth, terms.variables)):
        return formula
    if isinstance(table, Stream):
        table = table.select(names).prototype() if table.is_large(names) else table.load(names)
    return formula if (smoothed := with_smooths(terms, table)) is terms else smoothed.text


def _plain_columns(terms: Terms) -> dict[Term, str]:
    """The terms that are a column alone."""
    nodes = {term: terms.variables[term[0]] for term in terms.terms if len(term) == 1}
    return {term: node.text for term, node in nodes.items() if isinstance(node, Name)}


def _is_smoothable(table: Table, name: str) -> bool:
    """Judged on all the rows, also where `table` is the sample of a stream."""
    column = table.column(name)
    if isinstance(column, Factor):
        return False
    if Numbers.of([column]).count_distinct(_FEWEST_VALUES) == _FEWEST_VALUES:
        return True
    if table.stream is None:
        return False
    streamed = Streamed(table.stream, (name,), lambda chunk: chunk.column(name), column)
    return Numbers.of([streamed]).count_distinct(_FEWEST_VALUES) == _FEWEST_VALUES


def with_smooths(terms: Terms, table: Table) -> Terms:
    """Unless there are smooths already, each plain numeric term with enough distinct values becomes one."""
    if any(map(is_smooth, terms.variables)):
        return terms
    curved = {term for term, name in _plain_columns(terms).items() if _is_smoothable(table, name)}
    # Where the default bases could pass through every row, the curves get half of the spare rows instead.
    spare = (table.stream or table).n_rows - 1 - len(terms.terms)
    size = ""
    if spare <= (_FEWEST_VALUES - 2) * len(curved) + 1 and curved:
        k = max(spare // (2 * len(curved)), spare > len(curved) + 1) + 2
        curved, size = curved if k > 2 else set(), f", k = {k}"
    parts = [f"s({terms.label(term)}{size})" if term in curved else terms.label(term) for term in terms.terms]
    parts += [terms.labels[at] for at in terms.offsets]
    return expand(f"{terms.labels[0]} ~ {' + '.join(parts) or '1'}{'' if terms.intercept else ' - 1'}", ())

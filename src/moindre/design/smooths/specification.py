"""Reads `s()`, `te()` and `ti()` from a formula."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from moindre.core.errors import FormulaError, listing
from moindre.data.table import Table
from moindre.design.arguments import Values, flag, vector, whole
from moindre.design.freezing import freeze
from moindre.formula.syntax import Call, Constant, Node, deparse
from moindre.formula.terms import Terms

BASES = ("tp", "cr", "cc", "ps", "re")
MAX_K = 2_000
_KEYWORDS = {"s": ("k", "bs", "m", "fx", "sp", "by"), "te": ("k", "bs", "m", "fx", "sp", "by", "d")}


@dataclass(frozen=True)
class Margin:
    variables: tuple[int, ...]  # positions among the variables of `Smooths.terms`
    basis: str
    k: int | None
    orders: tuple[int, ...]
    is_fixed: bool


@dataclass(frozen=True)
class Specification:
    label: str
    kind: str  # "s", "te" or "ti"
    margins: tuple[Margin, ...]
    by: int | None
    sp: tuple[float, ...]

    @cached_property
    def variables(self) -> tuple[int, ...]:
        return tuple(at for margin in self.margins for at in margin.variables)


def is_smooth(node: Node) -> bool:
    return isinstance(node, Call) and node.function in ("s", "te", "ti")


@lru_cache(maxsize=64)
def split_smooths(terms: Terms) -> tuple[Terms, tuple[Specification, ...]]:
    """The parametric terms, among whose variables the smooths' arguments now stand, and the smooths."""
    nodes = {label: node for label, node in zip(terms.labels, terms.variables) if not is_smooth(node)}
    places = {at: list(nodes).index(label) for at, label in enumerate(terms.labels) if label in nodes}

    def place(node: Node) -> int:
        nodes.setdefault(deparse(node), node)
        return list(nodes).index(deparse(node))

    parametric, smooths = [], []
    for term in terms.terms:
        call = terms.variables[term[0]]
        if all(at in places for at in term):
            parametric.append(tuple(places[at] for at in term))
        elif len(term) > 1 or not isinstance(call, Call):
            raise FormulaError(f"A smooth cannot interact, as in {terms.label(term)}. Use s(x, by = g), te() or ti().")
        else:
            arguments = [place(node) for key, node in zip(call.keywords, call.arguments) if not key]
            by = next((place(node) for key, node in zip(call.keywords, call.arguments) if key == "by"), None)
            label = f"{call.function}({','.join(list(nodes)[at] for at in arguments)})"
            try:
                smooths.append(_specification(call, label, arguments, by))
            except FormulaError as error:
                raise FormulaError(f"In {deparse(call)[:200]}: {str(error).rstrip('.')}.") from None
    if 0 not in places:
        raise FormulaError("The response cannot be a smooth.")
    offsets = tuple(places[at] for at in terms.offsets)
    return Terms(terms.text, tuple(nodes.values()), tuple(nodes), tuple(parametric), offsets, terms.intercept), tuple(
        smooths
    )


def _options(call: Call) -> dict[str, Values]:
    known, options = _KEYWORDS["s" if call.function == "s" else "te"], {}
    for key, node in zip(call.keywords, call.arguments):
        if key and key not in known:
            raise FormulaError(f"there is no argument {key!r}; the arguments are {listing(known)}")
        if key and key != "by":
            try:
                value = freeze(node, Table((), 0, None).whole())
            except ValueError:
                value = node
            if not isinstance(value, Constant):
                raise FormulaError(f"{key} must be a constant" + ', such as "cr" in quotes' * (key == "bs"))
            options[key] = value.values
    return options


def _specification(call: Call, label: str, arguments: list[int], by: int | None) -> Specification:
    if not arguments or len(set(arguments)) < len(arguments) or 0 in (*arguments, by):
        raise FormulaError("a smooth needs one or more different predictors")
    options, is_tensor = _options(call), call.function != "s"
    for key, node in zip(call.keywords, call.arguments):
        if not key and isinstance(node, Constant):
            option = "bs" if isinstance(node.values[0], str) else "k"
            raise FormulaError(f"a constant is no predictor; name the argument, as in {option} = {deparse(node)}")
    sizes = (
        [whole((each,), "d", 1, 10) for each in options.get("d", (1.0,) * len(arguments))]
        if is_tensor
        else [len(arguments)]
    )
    if sum(sizes) != len(arguments):
        raise FormulaError("d must add up to the number of predictors")

    def each(name: str, default: Values) -> list[Values]:
        given = options.get(name, default)
        if len(given) not in (1, len(sizes)):
            raise FormulaError(f"{name} must have one value" + ", or one for each margin" * is_tensor)
        return [(given[at % len(given)],) for at in range(len(sizes))]

    orders = each("m", (None,)) if is_tensor else [options.get("m", (None,))]
    margins, rest = [], arguments
    for size, (basis,), k, m, fx in zip(sizes, each("bs", (None,)), each("k", (None,)), orders, each("fx", (False,))):
        basis = basis or ("cr" if is_tensor and size == 1 else "tp")
        if basis not in BASES or (is_tensor and basis == "re"):
            raise FormulaError(f"bs cannot be {basis!r}: the choices are {listing(map(repr, BASES[: 5 - is_tensor]))}")
        if size > 1 and basis not in ("tp", "re"):
            raise FormulaError(f"the {basis} basis takes one predictor; for several, use te()")
        dimension = None if k in ((None,), (-1.0,)) else whole(k, "k", 1, MAX_K)
        chosen = tuple(whole((order,), "m", 0, 6) for order in m if order is not None)
        margins.append(Margin(tuple(rest[:size]), str(basis), dimension, chosen, flag(fx, "fx")))
        rest = rest[size:]
    return Specification(label, call.function, tuple(margins), by, tuple(vector(options.get("sp", ()), "sp").tolist()))

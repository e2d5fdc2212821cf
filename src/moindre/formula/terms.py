"""The algebra of terms (Wilkinson and Rogers, 1973; Chambers and Hastie, 1992, chapter 2), in R's order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from moindre.core.errors import FormulaError
from moindre.formula.parser import parse
from moindre.formula.syntax import Call, Chain, Constant, Group, Name, Node, Unary, deparse, names_in

MAX_TERMS = 100_000
_MAX_PRODUCTS = 5 * MAX_TERMS
_TERM_OPERATORS = frozenset({"+", "-", "*", "/", ":", "^", "%in%"})

Term = tuple[int, ...]  # increasing positions in `Terms.variables`


@dataclass(frozen=True, eq=False)
class Terms:
    """An expanded formula. As in R, a variable of a removed term is still listed, and its missing rows are dropped."""

    text: str
    variables: tuple[Node, ...]  # the response comes first
    labels: tuple[str, ...]
    terms: tuple[Term, ...]
    offsets: tuple[int, ...]
    intercept: bool
    response_was_predictor: bool = False

    def label(self, term: Term) -> str:
        return ":".join(self.labels[variable] for variable in term)

    def with_terms(self, terms: Iterable[Term]) -> "Terms":
        """Another model of the same variables, and so of the same rows."""
        ordered = tuple(sorted(terms, key=len))
        parts = [self.label(term) for term in ordered] + [self.labels[offset] for offset in self.offsets]
        text = f"{self.labels[0]} ~ {' + '.join(parts) or '1'}{'' if self.intercept else ' - 1'}"
        return Terms(text, self.variables, self.labels, ordered, self.offsets, self.intercept)


@lru_cache(maxsize=256)
def expand(text: str, columns: tuple[str, ...]) -> Terms:
    """`columns` are the data's, for which `.` stands."""
    response, predictors = parse(text)
    if response is None:
        raise FormulaError(f"The formula {text[:60]!r} has no response. Write it as 'response ~ predictors'.")
    on_left = set(names_in(response))
    expansion = _Expansion([name for name in columns if name not in on_left])
    expansion.variable(response)
    found = expansion.terms(predictors)
    variables = tuple(node for _, node in expansion.variables.values())
    offsets = tuple(at for at, node in enumerate(variables) if isinstance(node, Call) and node.function == "offset")
    for term in found:
        if len(term) > 1 and set(term).intersection(offsets):
            raise FormulaError("An offset() has no coefficient, so it cannot interact. Add it on its own with +.")
    terms = [term for term in found if term != (0,) and term[0] not in offsets]
    if not {(offset,) for offset in offsets}.issubset(found):
        raise FormulaError("An offset() cannot be removed with -. To subtract x, write + offset(-x).")
    return Terms(
        f"{deparse(response)} ~ {deparse(predictors)}",
        variables,
        tuple(expansion.variables),
        tuple(sorted(terms, key=len)),
        offsets,
        expansion.intercept,
        response_was_predictor=(0,) in found,
    )


def outermost(terms: Sequence[Term]) -> list[Term]:
    """The terms that no other contains."""
    interactions = [set(term) for term in terms if len(term) > 1]
    return [term for term in terms if not any(set(term) < other for other in interactions)]


def _too_large() -> FormulaError:
    return FormulaError(f"The formula expands to too many terms; the limit is {MAX_TERMS:,}. Use fewer interactions.")


class _Expansion:
    """Lists of terms are dicts without values: sets that keep their order."""

    def __init__(self, dot: list[str]) -> None:
        self.dot = dot
        self.variables: dict[str, tuple[int, Node]] = {}
        self.intercept = True
        self.removing = False
        self.work = 0

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > _MAX_PRODUCTS:
            raise _too_large()

    def variable(self, node: Node) -> Term:
        return (self.variables.setdefault(deparse(node), (len(self.variables), node))[0],)

    def terms(self, node: Node) -> dict[Term, None]:
        match node:
            case Group(inner) | Unary("+", inner):
                return self.terms(inner)
            case Unary("-", inner):
                self.removed(inner)
                return {}
            case Constant((value,)) if value in (0, 1):
                self.intercept = bool(value) != self.removing
                return {}
            case Constant(()):
                return {}
            case Constant():
                raise FormulaError(f"{deparse(node)[:60]} is not a term. Put arithmetic in I(), names in backticks.")
            case Name("."):
                self.spend(len(self.dot))
                return dict.fromkeys(self.variable(Name(name)) for name in self.dot)
            case Chain(operators, operands) if operators[0] in ("|", "||"):
                raise FormulaError(f"Random effects such as {deparse(node)[:60]} are not supported. For 'or', use I().")
            case Chain(operators, operands) if operators[-1] in _TERM_OPERATORS:
                # %% and %/% share the precedence of %in%, and make one variable of everything to their left.
                first = max((at + 1 for at, each in enumerate(operators) if each not in _TERM_OPERATORS), default=0)
                terms = self.terms(Chain(operators[:first], operands[: first + 1]) if first else operands[0])
                for operator, operand in zip(operators[first:], operands[first + 1 :]):
                    terms = self.combine(terms, operator, operand)
                    if len(terms) > MAX_TERMS:
                        raise _too_large()
                return terms
        return {self.variable(node): None}

    def removed(self, node: Node) -> dict[Term, None]:
        self.removing = not self.removing
        terms = self.terms(node)
        self.removing = not self.removing
        return terms

    def combine(self, left: dict[Term, None], operator: str, operand: Node) -> dict[Term, None]:
        if operator == "^":
            return self.power(left, operand)
        if operator == "-":
            for term in self.removed(operand):
                left.pop(term, None)
            return left
        right = self.terms(operand)
        if operator == ":" or (not left and operator != "+"):
            # As in R, nothing is left of 1 * x or 1/x.
            return self.products(left, right)
        if operator == "%in%":
            return self.products(left, [_union(right)])
        if operator == "*":
            right |= self.products(left, right)
        elif operator == "/":
            right = self.products([_union(left)], right)
        left |= right
        return left

    def power(self, base: dict[Term, None], exponent: Node) -> dict[Term, None]:
        match exponent:
            case Constant((float(power),)) if power >= 1 and power.is_integer():
                terms = base
                for _ in range(min(int(power), len(base) + 1) - 1):
                    terms = self.products(base, terms)
                return terms
        raise FormulaError(
            f"Outside I(), ^ crosses terms, and needs a whole number, not {deparse(exponent)[:60]}. "
            "For a power, write I(x^2)."
        )

    def products(self, left: Iterable[Term], right: Iterable[Term]) -> dict[Term, None]:
        left, right = list(left), list(right)
        self.spend(len(left) * len(right) * (1 + max(map(len, left + right), default=0) // 16))
        return dict.fromkeys(tuple(sorted({*first, *second})) for first in left for second in right)


def _union(terms: Iterable[Term]) -> Term:
    return tuple(sorted({variable for term in terms for variable in term}))

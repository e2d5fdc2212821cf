"""Reads R's expression grammar by precedence climbing (R Language Definition, section 10)."""

import math
import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, NoReturn

from moindre.core.errors import FormulaError
from moindre.formula.syntax import Call, Chain, Constant, Group, Name, Node, Unary, children

MAX_LENGTH = 100_000
MAX_NESTING = 100
# Each precedence within one pair of brackets adds a level to the tree. Comparing or pickling a tree takes up to four
# of Python's thousand frames per level.
_MAX_TREE_DEPTH = 210

_TOKEN = re.compile(
    r"""(?P<number>0[xX][0-9a-fA-F]{1,16}|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)L?
    |(?P<name>(?:(?:base|stats|splines)::)?(?:[^\W\d]|\.)[\w.]*)
    |(?P<quoted>`(?:[^`\\]|\\.)+`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<operator>%in%|%%|%/%|\*\*|[<>=!]=|&&|\|\||[-+*/^:~<>!&|=(),])
    |(?P<space>\s+|\#[^\n]*)
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8})|(.))", re.DOTALL)
# A call to a method, a private name or a module's function. R's own dotted functions begin with as. or is.
_PYTHON_CALL = re.compile(r"(?!(?:as|is)\.)(?:_|\w*\.)[\w.]*")
_SYNONYMS = {"**": "^"}
_LEVELS = (("|", "||"), ("&", "&&"), ("!",), ("==", "!=", "<", ">", "<=", ">="), ("+", "-"), ("*", "/"))
_PRECEDENCE = {
    operator: level
    for level, operators in enumerate((*_LEVELS, ("%in%", "%%", "%/%"), (":",), ("sign",), ("^",)), start=1)
    for operator in operators
}
_COMPARISON = _PRECEDENCE["=="]
_BINARY = {operator: level for operator, level in _PRECEDENCE.items() if operator not in ("!", "sign")}
_WORDS = {
    "TRUE": Constant((True,)),
    "FALSE": Constant((False,)),
    **dict.fromkeys(("NA", "NA_real_", "NA_integer_", "NA_character_"), Constant((None,))),
    "NULL": Constant(()),
    "Inf": Constant((math.inf,)),
    "NaN": Constant((math.nan,)),
}


class Formula(NamedTuple):
    response: Node | None
    predictors: Node


class _Token(NamedTuple):
    kind: str
    text: str
    at: int


@lru_cache(maxsize=256)
def parse(text: str) -> Formula:
    if len(text) > MAX_LENGTH:
        raise FormulaError(
            f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}. Use . for 'all other columns'."
        )
    formula = _Parser(text).formula()
    level = [side for side in formula if side is not None]
    for _ in range(_MAX_TREE_DEPTH):
        level = [child for node in level for child in children(node)]
        if not level:
            return formula
    raise _too_deep()


def _too_deep() -> FormulaError:
    return FormulaError(
        f"The formula is nested too deeply; the limit is {MAX_NESTING} levels of brackets, "
        f"or {_MAX_TREE_DEPTH} counting the operators between them."
    )


def unknown_function(name: str, hint: str = "") -> FormulaError:
    return FormulaError(
        f"The formula calls the unknown function {name[:200]!r}. A formula uses R's functions, never Python.{hint}"
    )


def _unescape(token: _Token) -> str:
    def character(found: re.Match[str]) -> str:
        if not found[1]:
            return {"n": "\n", "t": "\t", "r": "\r"}.get(found[2], found[2])
        code = int(found[1][1:], 16)
        if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
            raise FormulaError(f"In the formula, {found[0]} is not a character.")
        return chr(code)

    return _ESCAPE.sub(character, token.text[1:-1])


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = []
        for found in _TOKEN.finditer(text):
            kind = found.lastgroup or ""
            token = _Token(kind, _SYNONYMS.get(found[kind], found[kind]), found.start())
            if kind == "other":
                unclosed = token.text in "\"'`"
                self.fail(token, "this quote is not closed" if unclosed else f"{token.text!r} has no meaning here")
            if kind != "space":
                self.tokens.append(token)
        self.tokens.append(_Token("end", "", len(text)))
        self.tokens.reverse()
        self.nesting = self.depth = 0

    def fail(self, token: _Token, problem: str) -> NoReturn:
        for first, second in pairwise(_TOKEN.finditer(self.text)):
            if second[0] == "(" and first.lastgroup == "name" and _PYTHON_CALL.fullmatch(first[0]):
                raise unknown_function(first[0])
        near = self.text[max(token.at - 30, 0) : token.at + 30]
        raise FormulaError(
            f"Cannot read the formula at character {token.at + 1}, in {near!r}: {problem}. "
            "Put a column name with spaces or symbols in backticks, as in `unit price`."
        )

    def accept(self, operator: str) -> bool:
        token = self.tokens[-1]
        found = token.kind == "operator" and token.text == operator
        if found:
            self.tokens.pop()
        return found

    def unexpected(self, wanted: str) -> NoReturn:
        token = self.tokens[-1]
        self.fail(token, f"expected {wanted}, but found {repr(token.text) if token.text else 'the end'}")

    def formula(self) -> Formula:
        if not any(token[:2] == ("operator", "~") for token in self.tokens):
            raise FormulaError(f"The formula {self.text[:60]!r} has no ~. Write it as 'response ~ predictors'.")
        response = None
        if not self.accept("~"):
            response = self.expression()
            if not self.accept("~"):
                self.unexpected("an operator or ~")
        predictors = self.expression()
        if self.tokens[-1].kind != "end":
            self.unexpected("an operator")
        return Formula(response, predictors)

    def expression(self, lowest: int = 1, nests: bool = False) -> Node:
        self.depth += 1
        self.nesting += nests
        if self.nesting > MAX_NESTING or self.depth > _MAX_TREE_DEPTH:
            raise _too_deep()
        left = self.operand()
        while (level := self.next_level()) >= lowest:
            operators, operands = list[str](), [left]
            while self.next_level() == level:
                if operators and level == _COMPARISON:
                    raise FormulaError("Comparisons cannot be chained. For a < x < b, write a < x & x < b.")
                operators.append(self.tokens.pop().text)
                # A power groups from the right, and its exponent may have a sign.
                is_power = operators[-1] == "^"
                operands.append(self.expression(_PRECEDENCE["sign"] if is_power else level + 1, nests=is_power))
            left = Chain(tuple(operators), tuple(operands))
        self.depth -= 1
        self.nesting -= nests
        return left

    def next_level(self) -> int:
        token = self.tokens[-1]
        return _BINARY.get(token.text, 0) if token.kind == "operator" else 0

    def operand(self) -> Node:
        if self.accept("("):
            inner = self.expression(nests=True)
            if not self.accept(")"):
                self.unexpected("an operator or )")
            return Group(inner)
        for operator, level in (("-", "sign"), ("+", "sign"), ("!", "!")):
            if self.accept(operator):
                return Unary(operator, self.expression(_PRECEDENCE[level], nests=True))
        if self.tokens[-1].kind in ("operator", "end"):
            self.unexpected("a name, a number or (")
        token = self.tokens.pop()
        if token.kind == "number":
            return Constant((float(int(token.text, 16) if "x" in token.text.lower() else token.text),))
        if token.kind == "string":
            return Constant((_unescape(token),))
        if token.kind == "name" and token.text in _WORDS:
            return _WORDS[token.text]
        name = _unescape(token) if token.kind == "quoted" else token.text
        return self.call(name) if self.accept("(") else Name(name)

    def call(self, function: str) -> Call:
        arguments: list[Node] = []
        keywords: list[str] = []
        while not self.accept(")"):
            if arguments and not self.accept(","):
                self.unexpected("a comma or )")
            keyword = ""
            if self.tokens[-1].kind in ("name", "quoted", "string") and self.tokens[-2][:2] == ("operator", "="):
                token = self.tokens.pop()
                keyword = token.text if token.kind == "name" else _unescape(token)
                self.tokens.pop()
            keywords.append(keyword)
            arguments.append(self.expression(nests=True))
        return Call(function, tuple(arguments), tuple(keywords))

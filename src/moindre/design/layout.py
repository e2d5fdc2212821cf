"""Builds a design's columns on a chunk. A missing value or an unknown level gives NaN."""

import math
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.data.columns import Factor, missing, numbers, recode
from moindre.data.table import Chunk
from moindre.design.design import Design, ModelTerm
from moindre.design.polynomials import polynomial_contrasts
from moindre.formula.evaluation import evaluate
from moindre.formula.syntax import Learned

# A term is held sparse once it has this many columns for each one that a row can touch.
_SPARSE_RATIO = 24
# Below this many numbers, building a sparse matrix costs more than it saves.
_FEWEST_SPARSE_NUMBERS = 50_000
_CODED = ("treatment", "indicators")
_NO_RESPONSE = np.empty(0)


class _Entries(NamedTuple):
    """Row i of a term has values[k, i] in column base[i] + offsets[k], and zeros elsewhere."""

    base: Array | None
    offsets: Array
    values: Array


class Layout:
    """Where each term goes in a block. Runs of plain columns are copied together."""

    def __init__(self, design: Design, allow_sparse: bool) -> None:
        self.design = design
        self.dense_terms: list[tuple[ModelTerm, int]] = []
        self.sparse_terms: list[tuple[ModelTerm, int]] = []
        runs: list[tuple[list[str], int]] = []
        dense_at, sparse_at = [0] * design.intercept, list[int]()
        self.centred = np.zeros(design.width, dtype=bool)  # the columns that an intercept lets us shift
        for term in design.terms:
            variable = design.variables[term.parts[0].variable]
            cells = [part.width for part in term.parts if part.coding in _CODED]
            self.centred[term.start : term.stop] = design.intercept and not cells
            if allow_sparse and math.prod(cells) >= _SPARSE_RATIO:
                self.sparse_terms.append((term, len(sparse_at)))
                sparse_at += range(term.start, term.stop)
                continue
            if len(term.parts) > 1 or not variable.is_plain:
                self.dense_terms.append((term, len(dense_at)))
            elif runs and runs[-1][1] + len(runs[-1][0]) == len(dense_at):
                runs[-1][0].extend(variable.columns)
            else:
                runs.append((list(variable.columns), len(dense_at)))
            dense_at += range(term.start, term.stop)
        self.runs = [(tuple(names), at) for names, at in runs]
        self.dense_at, self.sparse_at = np.array(dense_at, np.intp), np.array(sparse_at, np.intp)
        used = {part.variable for term in design.terms for part in term.parts} | {0, design.weights, *design.offsets}
        self.bystanders = [variable for at, variable in enumerate(design.variables) if at not in used]

    def block(self, chunk: Chunk) -> Block:
        """The columns and the offset. The spare column is zero, and the response is left for the caller."""
        # Copying is much quicker where it need not transpose.
        by_rows = not self.dense_terms and len(self.runs) == 1 and chunk.is_row_major(self.runs[0][0])
        dense = np.empty((chunk.n_rows, len(self.dense_at) + 1), order="C" if by_rows else "F")
        dense[:, -1] = 0.0
        if self.design.intercept:
            dense[:, 0] = 1.0
        for names, at in self.runs:
            chunk.copy_numbers(names, dense[:, at : at + len(names)])
        values: dict[int, Array] = {}
        for term, at in self.dense_terms:
            out, node = dense.T[at : at + term.width], self.design.variables[term.parts[0].variable].expression
            if len(term.parts) == 1 and isinstance(node, Learned) and hasattr(node.transform, "write"):
                node.transform.write(evaluate(node.arguments[0], chunk), out)
                continue
            base, offsets, entries = self._entries(term, chunk, values)
            if base is None:
                out[:] = entries
            else:
                out[:] = 0.0
                out.reshape(-1)[(base + offsets[:, None]) * chunk.n_rows + np.arange(chunk.n_rows)] = entries
        sparse = self._sparse(chunk, values) if self.sparse_terms else None
        offset = None
        for at in self.design.offsets:
            more = self._value(at, chunk, values).T
            offset = more if offset is None else offset + more
        return Block(
            dense,
            sparse,
            self.dense_at,
            self.sparse_at,
            _NO_RESPONSE,
            None,
            offset,
            chunk.table.start + chunk.position(0),
        )

    def response(self, chunk: Chunk) -> Array:
        """Numbers, or for labels their positions among the levels."""
        y = self._value(0, chunk, {})
        if self.design.response.levels:
            y = np.where(y < 0, np.nan, y)
        return y

    def weights(self, chunk: Chunk) -> Array | None:
        return None if self.design.weights is None else self._value(self.design.weights, chunk, {})

    def missing_elsewhere(self, chunk: Chunk) -> Array:
        """The rows that lack a variable which the formula names, but no term uses."""
        absent: Array = reduce(np.logical_or, (missing(evaluate(each.expression, chunk)) for each in self.bystanders))
        return absent

    def _value(self, at: int, chunk: Chunk, values: dict[int, Array]) -> Array:
        if at not in values:
            variable = self.design.variables[at]
            value = evaluate(variable.expression, chunk)
            values[at] = recode(value, variable.levels) if variable.levels else numbers(value)
        return values[at]

    def _entries(self, term: ModelTerm, chunk: Chunk, known: dict[int, Array]) -> _Entries:
        base, offsets, values, stride = None, np.zeros(1, np.intp), None, 1
        for at, coding, width in term.parts:
            value = self._value(at, chunk, known)
            if coding in _CODED:
                columns, present = _coding_tables(width, coding == "treatment")
                base = stride * columns.take(value) + (0 if base is None else base)
                value = present.take(value)
            else:
                offsets = (stride * np.arange(width)[:, None] + offsets).ravel()
            if coding == "polynomial":
                factor = Factor(value, self.design.variables[at].levels, "ordered")
                value = np.array([factor.lookup(contrast) for contrast in polynomial_contrasts(width + 1)])
            value = np.atleast_2d(value)
            values = value if values is None else (value[:, None] * values).reshape(len(offsets), chunk.n_rows)
            stride *= width
        assert values is not None
        return _Entries(base, offsets, values)

    def _sparse(self, chunk: Chunk, known: dict[int, Array]) -> Any:
        from scipy.sparse import csr_array

        columns, values = [], []
        for term, at in self.sparse_terms:
            entries = self._entries(term, chunk, known)
            columns.append(entries.base + (at + entries.offsets[:, None]))
            values.append(entries.values)
        indices = np.concatenate(columns, dtype=np.int32, casting="same_kind")
        starts = np.arange(chunk.n_rows + 1, dtype=np.int32) * len(indices)
        shape = (chunk.n_rows, len(self.sparse_at))
        return csr_array((np.concatenate(values).T.ravel(), indices.T.ravel(), starts), shape=shape)


@lru_cache(maxsize=64)
def _coding_tables(width: int, has_baseline: bool) -> tuple[Array, Array]:
    """For each level, and last for a missing one: its column, and the value there."""
    columns = np.array([0] * has_baseline + [*range(width), 0])
    return columns, np.array([0.0] * has_baseline + [1.0] * width + [np.nan])


def layout_of(design: Design, n_rows: int) -> Layout:
    return _layout(design, n_rows * design.width >= _FEWEST_SPARSE_NUMBERS)


_layout = lru_cache(maxsize=128)(Layout)

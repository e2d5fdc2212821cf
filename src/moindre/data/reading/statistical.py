"""The files of Stata, SPSS and SAS, and what they share with R's: columns whose values may have labels."""

import io
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from moindre.core.errors import DataError, Doubt, MoindreError, listing
from moindre.core.numerals import quote_name
from moindre.data.columns import label
from moindre.data.reading.formats import Format
from moindre.data.reading.piece import Piece
from moindre.data.spelling import is_stray_text

_READERS = {Format.SPSS: "read_sav", Format.SAS: "read_sas7bdat", Format.SAS_TRANSPORT: "read_xport"}
_LARGEST_STATA_VALUE = 2_147_483_620  # those above are its kinds of missing value


class Labelled(NamedTuple):
    values: Any  # a pandas Series
    labels: Mapping[Any, str]


def library(name: str, kind: Format, file: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        advice = f'pip install {name}, or pip install ".[formats]" in a clone of moindre'
        raise DataError(f"{file} is {kind}, which needs {name}. Install it: {advice}.") from None


@contextmanager
def parsing(kind: Format, file: str) -> Iterator[None]:
    """These libraries meet a damaged file with errors of every type, and warn of what no column needs."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (MoindreError, MemoryError):
        raise
    except Exception as error:
        # Fitted models, and some packages' frames, hold objects that rdata does not know.
        advice = " In R, save the table alone, as saveRDS(data.frame(x), file)." * (kind is Format.R)
        raise DataError(f"Cannot read {file} as {kind}: {str(error)[:200] or 'it is damaged'}.{advice}") from None


def read_stata(raw: bytes, file: str, notes: list[str]) -> Piece:
    with parsing(Format.STATA, file), pd.read_stata(io.BytesIO(raw), iterator=True) as reader:
        # pandas' own conversion refuses a label that two values share, and mixes labels with numbers.
        frame = reader.read(convert_categoricals=False)  # type: ignore[attr-defined]
        sets = reader.value_labels()
        own_sets = dict(zip(frame, reader._lbllist))  # type: ignore[attr-defined]
    labels = {
        name: {code: text for code, text in sets[own].items() if code <= _LARGEST_STATA_VALUE}
        for name, own in own_sets.items()
        if own in sets
    }
    return _piece_of_frame(frame, labels, file, notes)


def read_spss_or_sas(raw: bytes, kind: Format, file: str, notes: list[str], encoding: str | None) -> Piece:
    read = getattr(library("pyreadstat", kind, file), _READERS[kind])
    with parsing(kind, file):
        frame, about = read(io.BytesIO(raw), dates_as_pandas_datetime=True, encoding=encoding)
    return _piece_of_frame(frame, about.variable_value_labels, file, notes)


def _piece_of_frame(frame: Any, labels: Mapping[Any, Mapping[Any, str]], file: str, notes: list[str]) -> Piece:
    """In these formats, text that is missing is empty."""
    columns = {name: Labelled(values.mask(values == ""), labels.get(name, {})) for name, values in frame.items()}
    return labelled_piece(columns, len(frame), file, notes)


def labelled_piece(columns: Mapping[str, Labelled], n_rows: int, file: str, notes: list[str]) -> Piece:
    names = list(columns)

    def column(at: int) -> Any:
        return pa.array(_with_labels(names[at], columns[names[at]], notes), from_pandas=True)

    return Piece(names, n_rows, column, file, notes)


def _with_labels(name: str, column: Labelled, notes: list[str]) -> Any:
    """A factor in the order of its values; or numbers, if it holds measurements of which only some have a label."""
    values, labels = column
    found = values.dropna().unique().tolist() if labels else []
    named = [code for code in found if code in labels]
    bare = [code for code in found if code not in labels]
    if not named:
        return values
    if values.dtype.kind in "iuf" and is_stray_text(np.array(bare), len(named)):
        if (note := _note_on_labels(name, {code: labels[code] for code in sorted(named)}, bare)) not in notes:
            notes.append(note)
        return values
    levels = {code: labels.get(code) or label(code) for code in sorted({*labels, *bare})}
    return pd.Categorical(values.map(levels), list(dict.fromkeys(levels.values())))


def _note_on_labels(name: str, labels: dict[float, str], bare: list[float]) -> str:
    """The ends of a scale are values, but a code beyond them, such as 99, is likely to stand for no answer."""
    listed = listing(f"{label(code)} is {text!r}" for code, text in labels.items())
    note = f"{name} is read as numbers, since only some have a label: {listed}."
    apart = [label(code) for code in labels if code < 0 <= min(bare) or not min(bare) - 1 <= code <= max(bare) + 1]
    if not apart:
        return note
    own = quote_name(name)
    return Doubt(f"{note} If those mean no answer, write ifelse({own} %in% c({', '.join(apart)}), NA, {own}).")

"""A data frame from R's .rds and .RData files. The library rdata parses them, and runs none of their code."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from moindre.core.errors import DataError, listing
from moindre.data.reading.choosing import chosen_name
from moindre.data.reading.formats import Format
from moindre.data.reading.options import ReadOptions, option
from moindre.data.reading.piece import Piece
from moindre.data.reading.statistical import Labelled, labelled_piece, library, parsing


class _Frame(NamedTuple):
    columns: Any  # by name, as rdata gives them
    attributes: Mapping[str, Any]


def read_r_data(raw: bytes, options: ReadOptions, file: str, notes: list[str]) -> Piece:
    """Of several data frames, `sheet` names the one to read."""
    rdata = library("rdata", Format.R, file)
    with parsing(Format.R, file):
        found = rdata.conversion.convert(
            rdata.parser.parse_data(raw), _CLASSES, default_encoding=options.encoding or "utf-8"
        )
        objects = found if isinstance(found, dict) else {"": found}
        frames = {str(name): each for name, each in objects.items() if isinstance(each, _Frame)}
        if not frames:
            raise DataError(f"{file} holds no data frame. In R, save the table as one: as.data.frame(x).")
        if options.sheet is None and len(frames) > 1:
            raise DataError(
                f"{file} holds the data frames {listing(map(repr, frames), 20)}. "
                f"Name one, as in {option('sheet', next(iter(frames)))}."
            )
        name = chosen_name(1 if options.sheet is None else options.sheet, list(frames), "data frame", file)
        return _piece(frames[name], file, notes)


def _piece(frame: _Frame, file: str, notes: list[str]) -> Piece:
    if len(frame.columns) != len(frame.attributes["names"]):
        raise DataError(f"Some columns of {file} share a name. Give each its own.")
    columns: dict[str, Labelled] = {}
    for name, column in dict(frame.columns).items():
        if not (plain := _plain_columns(str(name), column)):
            notes.append(f"Left out the column {str(name)!r} of {file}, which holds a list or a table.")
        columns |= plain
    if not columns:
        raise DataError(f"{file} is empty.")
    piece = labelled_piece(columns, len(next(iter(columns.values())).values), file, notes)
    row_names = np.asarray(frame.attributes.get("row.names", ()))
    return piece._replace(labels=[(None, pa.array(row_names))]) if row_names.dtype.kind == "U" else piece


def _plain_columns(name: str, column: Any) -> dict[str, Labelled]:
    """A matrix gives several, named as R would write them."""
    if isinstance(column, Labelled):
        return {name: column}
    if not hasattr(column, "ndim") or column.ndim > 2 or getattr(column.dtype, "kind", "") == "c":
        return {}
    if column.ndim == 1:
        return {name: Labelled(_series(column), {})}
    titles = getattr(column, "coords", {}).get("dim_1", range(1, column.shape[1] + 1))
    names = [name] if column.shape[1] == 1 else [f"{name}.{title}" for title in np.asarray(titles)]
    return {own: Labelled(_series(column[:, at]), {}) for at, own in enumerate(names)}


def _series(vector: Any) -> Any:
    """rdata masks the whole numbers and booleans that are NA."""
    if isinstance(vector, np.ma.MaskedArray):
        return pd.Series(pd.array(vector.data)).mask(np.ma.getmaskarray(vector))
    return pd.Series(vector if isinstance(vector, pd.api.extensions.ExtensionArray) else np.asarray(vector))


def _numbers(vector: Any) -> Any:
    return _series(vector).astype(float).to_numpy()


def _factor(codes: Any, attributes: Mapping[str, Any]) -> Any:
    levels = ["NA" if level is None else str(level) for level in attributes["levels"]]
    positions = np.nan_to_num(_numbers(codes)).astype(int) - 1
    return pd.Categorical.from_codes(positions, pd.Index(levels), ordered="ordered" in attributes["class"])


def _dates(days: Any, _: Mapping[str, Any]) -> Any:
    return pd.array(np.floor(_numbers(days)).astype("M8[D]").astype("M8[s]"))


def _times(seconds: Any, attributes: Mapping[str, Any]) -> Any:
    times = pd.DatetimeIndex(np.rint(_numbers(seconds) * 1e6).astype("M8[us]"), tz="UTC")
    return times.tz_convert(str(next(iter(attributes.get("tzone", ())), "")) or "UTC").array


def _long_integers(bits: Any, _: Mapping[str, Any]) -> Any:
    values = np.asarray(bits).view(np.int64)
    return np.ma.masked_equal(values, np.iinfo(np.int64).min)


def _labelled(values: Any, attributes: Mapping[str, Any]) -> Labelled:
    """As the package haven keeps the columns of Stata and SPSS."""
    codes: Any = attributes.get("labels")
    pairs = zip(codes.values.tolist(), codes.coords["dim_0"].values.tolist()) if hasattr(codes, "coords") else ()
    return Labelled(_series(values), {code: text for code, text in pairs if code == code})


_CLASSES = {
    "data.frame": _Frame,
    "factor": _factor,
    "Date": _dates,
    "POSIXct": _times,
    "integer64": _long_integers,
    "haven_labelled": _labelled,
}

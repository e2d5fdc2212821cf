"""Opens a table's file, in any of the formats, and gives its rows in pieces."""

import lzma
import os
import sys
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from moindre.core.errors import DataError, FitWarning, OptionError, warn_of_doubts
from moindre.data.arrow_threads import limited_arrow_threads
from moindre.data.reading.columnar import parquet_pieces, read_feather, read_json_lines
from moindre.data.reading.decoding import text_pieces, whole_text
from moindre.data.reading.delimited import delimited_pieces
from moindre.data.reading.formats import SIGNATURE_BYTES, Format, format_of, seekable, unpacked
from moindre.data.reading.options import ReadOptions, option
from moindre.data.reading.piece import Piece
from moindre.data.reading.workbooks import sheet_as_text
from moindre.data.spelling import lookalike_note
from moindre.data.table import Table
from moindre.data.units import PLAIN, UNITS_KEY

if TYPE_CHECKING:
    import pandas as pd

_MOST_LEVELS_COMPARED, _MOST_ROWS_COMPARED = 1_000, 50_000
_EXACT_IN_FLOAT = 2**53
# Formats that state their own types take no other options than these, and `percent` for the text beside them.
_OPTIONS = {
    Format.R: ("sheet", "encoding"),
    Format.SPSS: ("encoding",),
    Format.SAS: ("encoding",),
    Format.SAS_TRANSPORT: ("encoding",),
}


def scan_table(path: Any, **options: Any) -> Any:
    """A path, a pattern or a list of paths, with the options of `read_table`, to give a fitter in place of a frame.

    Unlike `read_table`, it leaves large files where they are.
    """
    from moindre.data.frames import open_rows

    rows = open_rows(path, ReadOptions(**options))
    arguments = "".join(f", {name}={value!r}" for name, value in options.items())
    rows.code = "data" if path == "-" else f"md.scan_table({rows.code}{arguments})" if options else rows.code
    return rows


def read_table(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    header: int | None = None,
    na: str | Sequence[str] = (),
    text: str | Sequence[str] = (),
    ragged: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    keep_footer: bool = False,
    multiline: bool = False,
    percent: str | None = None,
) -> "pd.DataFrame":
    """Reads a table as people save it; "-" is standard input.

    It may be delimited text, a workbook, Parquet, Feather, JSON Lines, or a file of Stata, SPSS, SAS or R.

    The options are needed only where a file is ambiguous, and the error then names the one to give. `header` is the
    line of the names, from 1, or 0 for none. `na` are more marks of a missing value, and `text` columns to take as
    written. `ragged` is "fill" or "skip". `percent` is "fraction" if 5% is 0.05, or "number" if it is a plain 5. What
    was skipped or assumed is listed in the frame's `attrs["notes"]`.
    """
    options = ReadOptions(
        sep=sep,
        decimal=decimal,
        dayfirst=dayfirst,
        header=header,
        na=na,  # type: ignore[arg-type]
        text=text,  # type: ignore[arg-type]
        ragged=ragged,
        sheet=sheet,
        encoding=encoding,
        keep_footer=keep_footer,
        multiline=multiline,
        percent=percent,
    )
    (piece,) = read_pieces(path, options, whole=True)
    columns = list(map(piece.column, range(len(piece.names))))
    with limited_arrow_threads():
        frame: pd.DataFrame = pa.table(columns, piece.names).to_pandas(date_as_object=False)
    _keep_long_integers(frame, columns)
    if piece.labels:
        _label_rows(frame, piece.labels)
    for name, column in zip(piece.names, columns):
        levels = column.slice(0, _MOST_ROWS_COMPARED).unique().drop_null() if pa.types.is_string(column.type) else ()
        if 1 < len(levels) < _MOST_LEVELS_COMPARED and (note := lookalike_note(name, tuple(map(str, levels)))):
            warnings.warn(note, FitWarning, stacklevel=2)
    if units := {name: unit for name, unit in (piece.units or {}).items() if unit != PLAIN}:
        frame.attrs[UNITS_KEY] = units
    if piece.notes:
        warn_of_doubts(piece.notes)
        frame.attrs["notes"] = list(map(str, piece.notes))
    return frame


def _keep_long_integers(frame: "pd.DataFrame", columns: list[Any]) -> None:
    """Beside a missing value, pandas makes floats of whole numbers, which would merge long identifiers."""
    import pandas as pd

    for at, column in enumerate(columns):
        if pa.types.is_int64(column.type) and column.null_count and frame.iloc[:, at].abs().max() >= _EXACT_IN_FLOAT:
            frame.isetitem(at, column.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get).array)


def _label_rows(frame: "pd.DataFrame", labels: Sequence[tuple[str | None, Any]]) -> None:
    """Labels that only count the rows, from 0 or 1, and have no name, are not kept."""
    import pandas as pd

    levels = [pd.Index(column.to_pandas(date_as_object=False)).rename(name) for name, column in labels]
    if len(levels) > 1:
        frame.index = pd.MultiIndex.from_arrays(levels)
    elif levels[0].name or not any(levels[0].equals(frame.index + first) for first in (0, 1)):
        frame.index = levels[0]


def open_file(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    (piece,) = read_pieces(path, options or ReadOptions(), whole=True)
    return piece.table()


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[None]:
    """Explains the errors of the libraries that read this file, and limits their threads."""
    name = os.path.basename(path)
    try:
        with limited_arrow_threads():
            yield
    except UnicodeError:
        hint = option("encoding", "cp1252")
        raise DataError(
            f"Cannot read {name}: it is not a table, or mixes encodings. Save it as UTF-8, or give {hint}."
        ) from None
    except (pa.ArrowException, OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise DataError(f"Cannot read {name}: {getattr(error, 'strerror', None) or str(error)[:200]}.") from None


@contextmanager
def _opened(path: str | os.PathLike[str], file: str, notes: list[str]) -> Iterator[tuple[Any, Format]]:
    found = Path(path).expanduser()
    if path != "-" and (not found.exists() or found.is_dir()):
        raise DataError(f"There is no file {str(path)!r}.")
    with (
        reading(path),
        open(os.dup(sys.stdin.fileno()) if path == "-" else found, "rb") as packed,
        unpacked(packed, file, notes) as stream,
    ):
        yield stream, format_of(stream.peek(SIGNATURE_BYTES))


def is_delimited(path: str) -> bool:
    with _opened(path, os.path.basename(path), []) as (_, kind):
        return kind is Format.TEXT


def read_pieces(
    path: str | os.PathLike[str],
    options: ReadOptions,
    file: str | None = None,
    whole: bool = False,
    on_bytes: Callable[[int], None] | None = None,
) -> Iterator[Piece]:
    """At least one piece; with `whole`, exactly one. Messages call the file `file`, or else by its own name."""
    file = file or ("standard input" if path == "-" else os.path.basename(path))
    notes: list[str] = []
    with _opened(path, file, notes) as (stream, kind):
        if options.sheet is not None and kind not in (Format.WORKBOOK, Format.R):
            raise OptionError(f"{file} is not a workbook, so it has no sheets.")
        if kind is Format.TEXT:
            texts = [(whole_text(stream, options.encoding), True)] if whole else text_pieces(stream, options.encoding)
            yield from delimited_pieces(texts, options, file, notes, on_bytes)
        elif kind is Format.WORKBOOK:
            text = sheet_as_text(stream.read(), options.sheet, file, notes)
            yield from delimited_pieces([(text, True)], replace(options, sep=",", multiline=True), file, notes)
        else:
            options.check_none_given(f"{file} is {kind}", but=("percent", *_OPTIONS.get(kind, ())))
            if kind is Format.PARQUET:
                yield from parquet_pieces(seekable(stream), file, notes, whole)
            else:
                yield _read_whole(stream, kind, options, file, notes)


def _read_whole(stream: Any, kind: Format, options: ReadOptions, file: str, notes: list[str]) -> Piece:
    if kind is Format.FEATHER:
        return read_feather(seekable(stream), file, notes)
    if kind is Format.JSON_LINES:
        return read_json_lines(stream, file, notes)
    if kind is Format.JSON:
        raise DataError(f"{file} is {kind}, and not JSON Lines, with an object on each line. Use pandas.read_json.")
    # These import pandas.
    from moindre.data.reading.r_data import read_r_data
    from moindre.data.reading.statistical import read_spss_or_sas, read_stata

    if kind is Format.R:
        return read_r_data(stream.read(), options, file, notes)
    if kind is Format.STATA:
        return read_stata(stream.read(), file, notes)
    return read_spss_or_sas(stream.read(), kind, file, notes, options.encoding)

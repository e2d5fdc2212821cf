"""Opens a table's file: delimited text, a workbook or Parquet, perhaps gzipped."""

import gzip
import io
import os
import sys
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from moindre.core.errors import DataError, FitWarning, OptionError
from moindre.data.arrow_threads import limited_arrow_threads
from moindre.data.reading.decoding import text_pieces, whole_text
from moindre.data.reading.delimited import Delimited
from moindre.data.reading.footers import is_empty
from moindre.data.reading.options import ReadOptions, option
from moindre.data.reading.workbooks import SIGNATURES, sheet_as_text
from moindre.data.spelling import lookalike_note
from moindre.data.table import Table

if TYPE_CHECKING:
    import pandas as pd

PIECE_ROWS = 2**17
_MOST_LEVELS_COMPARED, _MOST_ROWS_COMPARED = 1_000, 50_000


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
) -> "pd.DataFrame":
    """Reads delimited text, a workbook or Parquet, as people save them; "-" is standard input.

    The options are needed only where a file is ambiguous, and the error then names the one to give. `header` is the
    line of the names, from 1, or 0 for none. `na` are more marks of a missing value, and `text` columns to leave as
    labels. `ragged` is "fill" or "skip". What was skipped or assumed is listed in the frame's `attrs["notes"]`.
    """
    options = ReadOptions(sep, decimal, dayfirst, header, na, text, ragged, sheet, encoding, keep_footer, multiline)  # type: ignore[arg-type]
    (piece,) = read_pieces(path, options, whole=True)
    columns = list(map(piece.column, range(len(piece.names))))
    with limited_arrow_threads():
        frame: pd.DataFrame = pa.table(columns, piece.names).to_pandas(date_as_object=False)
    if piece.labels is not None:
        labels = piece.labels().to_pandas().to_numpy()
        if len(labels) and not (labels.dtype.kind == "i" and labels[0] < 2 and (labels[1:] - labels[:-1] == 1).all()):
            frame.index = labels
    for name, column in zip(piece.names, columns):
        levels = column.slice(0, _MOST_ROWS_COMPARED).unique().drop_null() if pa.types.is_string(column.type) else ()
        if 1 < len(levels) < _MOST_LEVELS_COMPARED and (note := lookalike_note(name, tuple(map(str, levels)))):
            warnings.warn(note, FitWarning, stacklevel=2)
    if piece.notes:
        frame.attrs["notes"] = piece.notes
    return frame


class Piece(NamedTuple):
    """Some rows of a file. A column is typed when it is asked for, so that one which no model uses raises no error."""

    names: list[str]
    n_rows: int
    column: Callable[[int], Any]
    labels: Callable[[], Any] | None  # an unnamed first column
    file: str
    first_row: int
    notes: list[str]

    def table(self) -> Table:
        table = Table(self.names, self.n_rows, self.column, file=self.file)
        table.first_row, table.notes, table.row_labels = self.first_row, self.notes, self.labels
        return table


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
    except (pa.ArrowException, OSError, EOFError, zlib.error) as error:
        raise DataError(f"Cannot read {name}: {getattr(error, 'strerror', None) or str(error)[:200]}.") from None


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[Any]:
    file = Path(path).expanduser()
    if path != "-" and (not file.exists() or file.is_dir()):
        raise DataError(f"There is no file {str(path)!r}.")
    with reading(path), open(os.dup(sys.stdin.fileno()) if path == "-" else file, "rb") as stream:
        yield io.BufferedReader(gzip.GzipFile(fileobj=stream)) if stream.peek(2)[:2] == b"\x1f\x8b" else stream


def read_pieces(
    path: str | os.PathLike[str],
    options: ReadOptions,
    whole: bool = False,
    on_bytes: Callable[[int], None] | None = None,
) -> Iterator[Piece]:
    """At least one piece; with `whole`, exactly one."""
    file, notes = "standard input" if path == "-" else os.path.basename(path), list[str]()
    with _opened(path) as stream:
        signature = stream.peek(4)[:4]
        if options.sheet is not None and signature not in SIGNATURES:
            raise OptionError(f"{file} is not a workbook, so it has no sheets.")
        if signature == b"PAR1":
            options.check_none_given(f"{file} is Parquet")
            yield from _parquet(stream if stream.seekable() else io.BytesIO(stream.read()), file, whole)
        elif signature in SIGNATURES:
            text = sheet_as_text(stream.read(), options.sheet, file, notes)
            yield from _delimited([(text, True)], replace(options, sep=",", multiline=True), file, notes)
        else:
            texts = [(whole_text(stream, options.encoding), True)] if whole else text_pieces(stream, options.encoding)
            yield from _delimited(texts, options, file, notes, on_bytes)


def _delimited(
    texts: Iterable[tuple[bytes, bool]],
    options: ReadOptions,
    file: str,
    notes: list[str],
    on_bytes: Callable[[int], None] | None = None,
) -> Iterator[Piece]:
    reader, first_row, fields = None, 0, None
    for text, is_last in texts:
        reader = reader or Delimited(text, options, file, notes)
        table, given, cells = reader.split(text, is_last), reader.layout.names, reader.cells
        if fields is None:
            fields = [at for at, name in enumerate(given) if name or not is_empty([table.column(at)]).all()]
        names = [given[at] or f"V{at + 1}" for at in fields]
        readers = [partial(cells.typed, name, table.column(at), first_row) for name, at in zip(names, fields)]
        # R and pandas write the row labels as an unnamed first column.
        skip = int(len(fields) > 1 and not given[fields[0]] and bool(given[fields[1]]))
        labels = partial(table.column, fields[0]) if skip else None
        yield Piece(names[skip:], table.num_rows, partial(_call, readers[skip:]), labels, file, first_row, notes)
        first_row += table.num_rows
        if on_bytes is not None:
            on_bytes(len(text))


def _call(readers: Sequence[Callable[[], Any]], at: int) -> Any:
    return readers[at]()


def open_parquet(file: Any, **options: Any) -> Any:
    from pyarrow import parquet

    source = parquet.ParquetFile(file, **options)
    if any((field.metadata or {}).get(b"ARROW:extension:name") == b"pandas.period" for field in source.schema_arrow):
        import pandas as pd

        # Arrow takes periods for plain counts, until pandas has once shown it one.
        pa.array(pd.PeriodIndex([], freq="D"))
        return parquet.ParquetFile(file, **options)
    return source


def columns_of_parquet(source: Any) -> list[str]:
    """pandas stores a frame's row labels as columns, which the `.` of a formula must not take for predictors."""
    schema = source.schema_arrow
    labels = [name for name in (schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(name, str)]
    return [name for name in schema.names if not (name.startswith("__") and name in labels)]


def _parquet(stream: Any, file: str, whole: bool) -> Iterator[Piece]:
    source = open_parquet(stream)
    names = columns_of_parquet(source)
    is_whole, first_row = whole or not source.metadata.num_rows, 0
    for table in [source.read(names)] if is_whole else source.iter_batches(PIECE_ROWS, columns=names):
        yield Piece(names, table.num_rows, table.column, None, file, first_row, [])
        first_row += table.num_rows

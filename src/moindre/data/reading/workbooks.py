"""Turns a sheet of an Excel or OpenDocument workbook into comma-separated text, to be read as any other."""

import csv
import io
import warnings
import zipfile
from typing import Any

from moindre.core.errors import DataError, listing, suggestion
from moindre.data.reading.options import option

MAX_BYTES = 2 * 2**30
SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def _rows(book: Any, name: str, **options: Any) -> Any:
    with warnings.catch_warnings():
        # It announces a change in how merged cells are loaded, which nothing here uses.
        warnings.filterwarnings("ignore", "The default load_merged_cells")
        return book.get_sheet_by_name(name).to_python(**options)


def sheet_as_text(raw: bytes, sheet: str | int | None, file: str, notes: list[str]) -> bytes:
    """Without `sheet`, the first that holds a table of numbers."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if (
            raw.startswith(SIGNATURES[0])
            and sum(each.file_size for each in zipfile.ZipFile(io.BytesIO(raw)).filelist) > MAX_BYTES
        ):
            raise DataError(f"{file} unpacks to more than the limit of {MAX_BYTES:,} bytes. Save it as CSV or Parquet.")
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        names = book.sheet_names
        name = (
            _named(sheet, names, file)
            if sheet is not None
            else next((name for name in names if _is_table(book, name)), names[0])
        )
        rows = _rows(book, name, skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile, IndexError) as error:
        raise DataError(
            f"Cannot read {file} as a workbook: {str(error)[:200]}. If it is an archive, unpack it."
        ) from None
    if sheet is None and len(names) > 1:
        other = next(each for each in names if each != name)
        notes.append(f"Read the sheet {name!r} of {file}. For another, give {option('sheet', other)}.")
    text = io.StringIO()
    csv.writer(text).writerows(map(_spelled, row) for row in rows)
    return text.getvalue().encode()


def _named(sheet: str | int, names: list[str], file: str) -> str:
    by_number = {str(number): name for number, name in enumerate(names, start=1)}
    known = by_number | {name.casefold(): name for name in names}
    if (found := (by_number if isinstance(sheet, int) else known).get(str(sheet).casefold())) is None:
        sheets = listing(map(repr, names), 20)
        raise DataError(
            f"{file} has no sheet {sheet!r}. Its sheets, from 1, are {sheets}.{suggestion(str(sheet), names)}"
        )
    return found


def _is_table(book: Any, name: str) -> bool:
    rows = _rows(book, name, nrows=100)
    return sum(any(type(cell) in (int, float) for cell in row) for row in rows) > 1 or (
        len(rows) > 9 and len(rows[0]) > 1
    )


def _spelled(cell: Any) -> Any:
    """A true number must never look like one with a separator of thousands, as 1.234 does."""
    if type(cell) is not float:
        return cell
    if cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return f"{cell}0" if repr(cell)[-4:-3] == "." and "e" not in repr(cell) else cell

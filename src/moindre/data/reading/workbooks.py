"""Turns a sheet of an Excel or OpenDocument workbook into comma-separated text, to be read as any other."""

import csv
import io
import zipfile
from datetime import time, timedelta
from typing import Any

from moindre.core.errors import DataError, counted
from moindre.data.reading.choosing import chosen_name
from moindre.data.reading.options import option

MAX_BYTES = 2 * 2**30
_DAY = timedelta(days=1)
Rows = list[list[Any]]


def sheet_as_text(raw: bytes, sheet: str | int | None, file: str, notes: list[str]) -> bytes:
    """Without `sheet`, the first visible one that holds a table of numbers."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        members = zipfile.ZipFile(io.BytesIO(raw)).filelist if raw.startswith(b"PK") else []
        if sum(each.file_size for each in members) > MAX_BYTES:
            raise DataError(f"{file} unpacks to more than the limit of {MAX_BYTES:,} bytes. Save it as CSV or Parquet.")
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        name = (
            _default_sheet(book, file, notes) if sheet is None else chosen_name(sheet, book.sheet_names, "sheet", file)
        )
        # The library does not give the merged cells of OpenDocument.
        has_merges = all(each.filename != "content.xml" for each in members)
        loaded = book.get_sheet_by_name(name, load_merged_cells=has_merges)
        rows: Rows = loaded.to_python(skip_empty_area=False)
        _fill_merged(rows, loaded.merged_cell_ranges if has_merges else [])
    except (CalamineError, zipfile.BadZipFile) as error:
        advice = " Delete the cells that lie far from the table." * ("Cell limit" in str(error))
        raise DataError(f"Cannot read {file} as a workbook: {str(error)[:200]}.{advice}") from None
    if n_columns := _rewrite_durations(rows):
        notes.append(f"In {counted(n_columns, 'column')} of {file}, durations are read as numbers of days.")
    text = io.StringIO()
    csv.writer(text).writerows(map(_spelled, row) for row in rows)
    return text.getvalue().encode()


def _default_sheet(book: Any, file: str, notes: list[str]) -> str:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    hidden = [each.name for each in sheets if each.name not in visible]
    filled = (name for name in visible if _first_rows(book, name))
    name = next((name for name in visible if _is_table(_first_rows(book, name))), None) or next(filled, None)
    if name is None:
        advice = f" To read a hidden one, name it, as in {option('sheet', hidden[0])}." if hidden else ""
        raise DataError(f"Every visible sheet of {file} is empty.{advice}")
    if others := [each for each in (*visible, *hidden) if each != name]:
        notes.append(f"Read the sheet {name!r} of {file}. For another, give {option('sheet', others[0])}.")
    return str(name)


def _first_rows(book: Any, name: str) -> Rows:
    return book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=100)  # type: ignore[no-any-return]


def _is_table(rows: Rows) -> bool:
    n_numeric = sum(any(type(cell) in (int, float, timedelta) for cell in row) for row in rows)
    return n_numeric > 1 or (len(rows) > 9 and len(rows[0]) > 1)


def _fill_merged(rows: Rows, ranges: list[tuple[tuple[int, int], tuple[int, int]]]) -> None:
    """A cell that spans several rows stands in each. A row with nothing else, as under a tall title, stays empty."""
    is_filled = [any(cell != "" for cell in row) for row in rows] if ranges else []
    for (top, left), (bottom, _) in ranges:
        for at in range(top + 1, min(bottom + 1, len(rows))):
            if is_filled[at] and left < len(rows[at]):
                rows[at][left] = rows[top][left]


def _rewrite_durations(rows: Rows) -> int:
    """As numbers of days, like those of a frame. Gives how many columns had any.

    One in a format such as mm:ss arrives as a time of day. It is told by the durations beside it, or by a column that
    never reaches one o'clock.
    """
    count = 0
    for column, cells in enumerate(zip(*rows)):
        kinds = set(map(type, cells))
        if timedelta in kinds or (time in kinds and not any(cell.hour for cell in cells if type(cell) is time)):
            count += 1
            for row in rows:
                row[column] = _in_days(row[column])
    return count


def _in_days(cell: Any) -> Any:
    if type(cell) is time:
        cell = timedelta(hours=cell.hour, minutes=cell.minute, seconds=cell.second, microseconds=cell.microsecond)
    return cell / _DAY if type(cell) is timedelta else cell


def _spelled(cell: Any) -> Any:
    """A true number must never look like one with a separator of thousands, as 1.234 does."""
    if type(cell) is not float:
        return cell
    if cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return f"{cell}0" if repr(cell)[-4:-3] == "." and "e" not in repr(cell) else cell

"""Reads CSV and Parquet files."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from moindre.core.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

_PARQUET_SUFFIXES = (".parquet", ".pq")


def read_table(path: str | os.PathLike[str]) -> "pd.DataFrame":
    """Reads a Parquet file, or a comma-separated UTF-8 file with one header row, as the fitters do."""
    frame: pd.DataFrame = read_arrow(path).to_pandas(date_as_object=False)
    return frame


def read_arrow(path: str | os.PathLike[str]) -> Any:
    import pyarrow

    file = Path(path).expanduser()
    if not file.is_file():
        raise DataError(f"There is no file {str(path)!r}.")
    try:
        return _read_parquet(file) if file.suffix.lower() in _PARQUET_SUFFIXES else _read_csv(file)
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise DataError(
            f"Cannot read {file.name}: {str(error)[:200]}. It must be Parquet, or comma-separated UTF-8 text "
            "with one header row."
        ) from None


def _read_parquet(file: Path) -> Any:
    from pyarrow import parquet

    table = parquet.ParquetFile(file).read()
    # pandas stores a frame's row labels as columns, which the `.` of a formula must not take for predictors.
    return table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])


def _read_csv(file: Path) -> Any:
    import pyarrow
    from pyarrow import csv

    table = csv.read_csv(
        file,
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(strings_can_be_null=True),
    )
    names = table.column_names
    if len(names) == 1 and any(separator in names[0] for separator in ";\t|"):
        raise pyarrow.ArrowInvalid(f"its header {names[0][:60]!r} is not separated by commas")
    for field in table.schema:
        if pyarrow.types.is_binary(field.type):
            raise pyarrow.ArrowInvalid(f"column {field.name!r} is not UTF-8")
    # R and pandas write the row labels as an unnamed first column, and a trailing comma makes an empty last one.
    for at, name in enumerate(names):
        if at and not name and table.column(at).null_count < table.num_rows:
            raise pyarrow.ArrowInvalid(f"column {at + 1} has no name in the first row, which may be a title")
    return table.select([at for at, name in enumerate(names) if name])

"""What can be told of files without reading their rows."""

import glob
import os
from typing import Any

import pyarrow as pa

from moindre.core.errors import DataError
from moindre.data.files import reading

# Below this size in memory, the rows are loaded.
_LARGE_BYTES = 2**27
_PACKING = 8  # how much smaller a gzipped file or a workbook is taken to be


def expand_paths(given: Any) -> list[str]:
    """A name that exists is never taken for a pattern."""
    paths = []
    for path in map(os.path.expanduser, given if isinstance(given, list | tuple) else [given]):
        is_pattern = not os.path.exists(path) and glob.has_magic(path)
        found = sorted(filter(os.path.isfile, glob.glob(path, recursive=True))) if is_pattern else [path]
        if not found or (path != "-" and not os.path.exists(found[0])):
            raise DataError(f"There is no file {path!r}.")
        if os.path.isdir(found[0]) and not (found := parquet_in(path)):
            raise DataError(
                f"{path!r} is a folder. For its tables, give a pattern such as {os.path.join(path, '*.csv')!r}."
            )
        paths += found
    return paths


def parquet_in(folder: str) -> list[str]:
    """As pandas, Spark and Dask write a table. Names that start with an underscore are their own records."""
    found = glob.glob(os.path.join("**", "*.parquet"), root_dir=folder, recursive=True)
    return [os.path.join(folder, each) for each in sorted(found) if f"{os.sep}_" not in os.sep + each]


def partition_keys(paths: list[str], root: str) -> dict[str, dict[str, Any]]:
    """For each Parquet file, the columns that its folders' names hold, as in year=2024, as Arrow scalars."""
    if not any("=" in os.path.dirname(os.path.relpath(path, root)) for path in paths):
        return {path: {} for path in paths}
    from pyarrow import dataset

    with reading(root):
        found = dataset.dataset(paths, partitioning="hive", partition_base_dir=root)
    keys = [dataset.get_partition_keys(each.partition_expression) for each in found.get_fragments()]
    fields = [field for field in found.partitioning.schema if any(field.name in own for own in keys)]
    return {
        path: {each.name: pa.scalar(own.get(each.name), each.type) for each in fields} for path, own in zip(paths, keys)
    }


def signature(path: str) -> bytes:
    with reading(path), open(path, "rb") as stream:
        return stream.read(4)


def is_large(n_bytes: float) -> bool:
    return n_bytes > _LARGE_BYTES


def is_one_small_file(paths: list[str]) -> bool:
    """Such a file is simply read, as is a pipe. Parquet is not, since its columns can be read apart."""
    if len(paths) > 1 or not os.path.isfile(paths[0]):
        return len(paths) == 1
    return signature(paths[0]) != b"PAR1" and not is_large(unpacked_size(paths[0]))


def unpacked_size(path: str) -> int:
    return (_PACKING if signature(path)[:2] in (b"\x1f\x8b", b"PK") else 1) * os.path.getsize(path)


def stamp_of(path: str) -> tuple[int, int] | None:
    return ((found := os.stat(path)).st_size, found.st_mtime_ns) if os.path.isfile(path) else None

"""Finds the files that a path, a pattern or a folder stands for, and what can be told of them without their rows."""

import glob
import os
from pathlib import Path
from typing import Any, NamedTuple

from moindre.core.errors import DataError, counted, listing
from moindre.data.files import is_delimited, reading
from moindre.data.image_folders import is_image_path
from moindre.data.reading.formats import PARQUET_SUFFIXES, SIGNATURE_BYTES, Format, format_of, is_packed

# Below this size in memory, the rows are loaded.
_LARGE_BYTES = 2**27
_PACKING = 8  # how much smaller a compressed file or a workbook is taken to be
# Tables that keep the files of earlier versions: what marks their folder, and what reads the current version.
_VERSIONED = {
    "a Delta table": ("_delta_log", "polars.scan_delta"),
    "an Iceberg table": (os.path.join("metadata", "*.metadata.json"), "polars.scan_iceberg"),
    "a Hudi table": (".hoodie", "Hudi's own library"),
}


class Located(NamedTuple):
    paths: list[str]
    root: str  # the folder below which the names of folders, as in year=2024, hold columns
    notes: list[str]


def locate(given: Any) -> Located:
    """A name that exists is never taken for a pattern."""
    found = [_located(os.path.expanduser(path)) for path in (given if isinstance(given, list | tuple) else [given])]
    return Located(
        paths=[path for each in found for path in each.paths],
        root=os.path.commonpath([os.path.abspath(each.root) for each in found]),
        notes=[note for each in found for note in each.notes],
    )


def _located(path: str) -> Located:
    if os.path.isdir(path):
        return _of_folder(path)
    if os.path.exists(path) or path == "-":
        return Located([path], os.path.dirname(path), [])
    paths = sorted(filter(os.path.isfile, glob.glob(path, recursive=True))) if glob.has_magic(path) else []
    if not paths:
        raise DataError(f"There is no file {path!r}.")
    root = path
    while glob.has_magic(root):
        root = os.path.dirname(root)
    _check_unversioned([each for each in paths if is_parquet(each)])
    return Located(paths, root, [])


def _of_folder(folder: str) -> Located:
    paths = parquet_in(folder)
    _check_unversioned(paths)
    if not paths:
        pattern = os.path.join(folder, "*.csv")
        raise DataError(f"{folder!r} is a folder. For its tables, give a pattern such as {pattern!r}.")
    others = [repr(os.path.relpath(each, folder)) for each in sorted(set(_files_in(folder)).difference(paths))]
    note = f"Left out {counted(len(others), 'file')} of {folder!r}, not being Parquet: {listing(others, 4)}."
    return Located(paths, folder, [note] if others else [])


def parquet_in(folder: str) -> list[str]:
    """Told by their content, since Hive gives them no suffix. One with the suffix is read, to report any damage."""
    return [
        path
        for path in _files_in(folder)
        if path.lower().endswith(PARQUET_SUFFIXES) or (not is_image_path(path) and is_parquet(path))
    ]


def _files_in(folder: str) -> list[str]:
    """Names that start with an underscore are the records of Spark and its kin, unless they hold a column."""
    found = sorted(glob.glob("**", root_dir=folder, recursive=True))
    kept = (each for each in found if not any(part[0] == "_" and "=" not in part for part in each.split(os.sep)))
    return list(filter(os.path.isfile, (os.path.join(folder, each) for each in kept)))


def _check_unversioned(paths: list[str]) -> None:
    for folder in sorted({parent for path in paths for parent in Path(os.path.abspath(path)).parents}):
        for name, (mark, reader) in _VERSIONED.items():
            if glob.glob(mark, root_dir=folder):
                raise DataError(
                    f"{str(folder)!r} is {name}, whose files also hold rows that were since changed or deleted. "
                    f"Open it with {reader}, and give that frame."
                )


def _start_of(path: str) -> bytes:
    with reading(path), open(path, "rb") as stream:
        return stream.read(SIGNATURE_BYTES)


def is_parquet(path: str) -> bool:
    return os.path.isfile(path) and format_of(_start_of(path)) is Format.PARQUET


def is_large(n_bytes: float) -> bool:
    return n_bytes > _LARGE_BYTES


def is_read_at_once(paths: list[str]) -> bool:
    """So is one file, unless it is Parquet, whose columns can be read apart, or large delimited text."""
    if len(paths) > 1 or not os.path.isfile(paths[0]):
        return len(paths) == 1
    return not is_parquet(paths[0]) and not (is_large(unpacked_size(paths[0])) and is_delimited(paths[0]))


def unpacked_size(path: str) -> int:
    return (_PACKING if is_packed(_start_of(path)) else 1) * os.path.getsize(path)


def stamp_of(path: str) -> tuple[int, int] | None:
    return ((found := os.stat(path)).st_size, found.st_mtime_ns) if os.path.isfile(path) else None

"""Tells a file's format from its first bytes, once it is unpacked."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from importlib import import_module
from pathlib import PurePosixPath
from typing import Any

from moindre.core.errors import DataError, counted, listing


class Format(StrEnum):
    """Each is spelled to follow "the file is"."""

    TEXT = "delimited text"
    WORKBOOK = "a workbook"
    PARQUET = "Parquet"
    FEATHER = "Feather"
    JSON_LINES = "JSON Lines"
    JSON = "a JSON array"
    STATA = "a Stata file"
    SPSS = "an SPSS file"
    SAS = "a SAS data set"
    SAS_TRANSPORT = "a SAS transport file"
    R = "an R data file"


_ZIP = b"PK\x03\x04"
_SIGNATURES = {
    Format.WORKBOOK: _ZIP + rb"|\xd0\xcf\x11\xe0",
    Format.PARQUET: rb"PAR1",
    Format.FEATHER: rb"ARROW1|FEA1",
    Format.JSON_LINES: rb'(\xef\xbb\xbf)?\s*\{\s*"',
    Format.JSON: rb"(\xef\xbb\xbf)?\s*\[\s*\{",
    Format.STATA: rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00",
    Format.SPSS: rb"\$FL[23]@",
    Format.SAS: rb"\x00{12}\xc2\xea\x81\x60",
    Format.SAS_TRANSPORT: rb"HEADER RECORD\*{7}LIB",
    Format.R: rb"RD[XAB][23]\n|X\n\x00{3}[\x02\x03]|B\n[\x02\x03]\x00{3}|A\n[23]\n[0-9]{6}\n[0-9]{6}\n",
}
# By the module of the standard library that opens each.
_COMPRESSIONS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)", "lzma": rb"\xfd7zXZ\x00"}
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype", "content.xml", "xl/workbook.xml"}
_ABOUT = re.compile("read_?me|licen[cs]e", re.IGNORECASE)
SIGNATURE_BYTES = 64
PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")


def format_of(start: bytes) -> Format:
    return next((kind for kind, pattern in _SIGNATURES.items() if re.match(pattern, start)), Format.TEXT)


def is_packed(start: bytes) -> bool:
    return start.startswith(_ZIP) or _compression(start) is not None


def _compression(start: bytes) -> str | None:
    return next((module for module, pattern in _COMPRESSIONS.items() if re.match(pattern, start)), None)


def seekable(stream: Any) -> Any:
    """A pipe is read into memory."""
    return stream if stream.seekable() else io.BufferedReader(io.BytesIO(stream.read()))


@contextmanager
def unpacked(stream: Any, file: str, notes: list[str]) -> Iterator[Any]:
    with ExitStack() as stack:
        if stream.peek(SIGNATURE_BYTES).startswith(_ZIP):
            stream = seekable(stream)
            archive = zipfile.ZipFile(stream) if zipfile.is_zipfile(stream) else None
            stream.seek(0)
            if archive is not None and _WORKBOOK_MEMBERS.isdisjoint(archive.namelist()):
                stream = stack.enter_context(_only_table(archive, file, notes))
        if module := _compression(stream.peek(SIGNATURE_BYTES)):
            stream = stack.enter_context(io.BufferedReader(import_module(module).open(stream)))
        yield stream


def _only_table(archive: zipfile.ZipFile, file: str, notes: list[str]) -> Any:
    paths = {each.filename: PurePosixPath(each.filename) for each in archive.infolist() if not each.is_dir()}
    visible = [name for name, path in paths.items() if not path.name.startswith(".")]
    about = [name for name in visible if len(visible) > 1 and _ABOUT.match(paths[name].name)]
    tables = [name for name in visible if name not in about]
    if len(tables) != 1:
        names = listing(map(repr, visible)) or "nothing"
        raise DataError(f"{file} holds {names}, but must hold one table. Unpack it, and give the file to read.")
    if about:
        notes.append(f"Read {tables[0]!r} from {file}, and left {counted(len(about), 'other file')}.")
    try:
        return io.BufferedReader(archive.open(tables[0]))
    except RuntimeError as error:  # a password, or a method of compression that Python lacks
        raise DataError(f"Cannot read {file}: {error}. Unpack it.") from None

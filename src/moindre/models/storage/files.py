"""Saves and loads a fit, as a zip of JSON and NumPy arrays."""

import hashlib
import json
import os
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError, FitError
from moindre.core.version import __version__
from moindre.core.writing import replacing
from moindre.models.fit import Fit
from moindre.models.storage.records import Encoder, decode
from moindre.models.storage.schema import VERSION

MAX_BYTES, MAX_JSON_BYTES = 8 * 2**30, 2**28
# What a file may unpack to: this much, or so many times its own size.
_ALWAYS_ALLOWED, _MOST_EXPANSION = 2**26, 100
_FORMAT, _MANIFEST = "moindre-model", "model.json"


def _digest(records: Any, archive: zipfile.ZipFile) -> str:
    """The zip checks each member against its CRC; this ties the records and those together."""
    members = sorted((each.filename, each.CRC) for each in archive.filelist if each.filename.endswith(".npy"))
    return hashlib.sha256(json.dumps([records, members], sort_keys=True).encode()).hexdigest()


def save(fit: Fit, path: str | os.PathLike[str]) -> None:
    encoder = Encoder()
    encoder.encode(fit)
    if sum(array.nbytes for array in encoder.arrays) > MAX_BYTES - MAX_JSON_BYTES:
        raise FitError(f"This model is larger than a model file may be, {MAX_BYTES:,} bytes.")
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for at, array in enumerate(encoder.arrays):
            with archive.open(f"arrays/{at}.npy", "w", force_zip64=array.nbytes > 2**30) as member:
                np.save(member, array, allow_pickle=False)
        manifest = {"format": _FORMAT, "version": VERSION, "written_by": __version__, "formula": fit.formula}
        manifest |= {"sha256": _digest(encoder.records, archive), "records": encoder.records}
        if len(text := json.dumps(manifest, allow_nan=False)) > MAX_JSON_BYTES:
            raise FitError(f"This model's description is longer than a model file allows, {MAX_JSON_BYTES:,} bytes.")
        method = zipfile.ZIP_DEFLATED if len(text) < _ALWAYS_ALLOWED else zipfile.ZIP_STORED
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text, method, 1)


def load(path: str | os.PathLike[str]) -> Any:
    """Opens a model that `save` wrote. It runs no code from the file."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise DataError(f"There is no file {str(path)!r}.")
    try:
        with zipfile.ZipFile(file) as archive:
            fit = _read(archive, file)
    except DataError:
        raise
    except PermissionError as error:
        raise DataError(f"Cannot read {file.name}: {error.strerror}.") from None
    except Exception as error:
        # Damage can surface as almost any error, from the zip, JSON, NumPy or a record's class.
        with file.open("rb") as stream:
            if stream.read(2) != b"PK":
                raise _foreign(file) from None
        raise DataError(f"The model file {file.name} is damaged or truncated. Save or copy it again.") from error
    if not isinstance(fit, Fit):
        raise _foreign(file)
    return fit


def _foreign(file: Path) -> DataError:
    return DataError(f"{file.name} is not a moindre model file. Such a file comes from save(), or --save.")


def _read(archive: zipfile.ZipFile, file: Path) -> Any:
    limit = min(MAX_BYTES, _ALWAYS_ALLOWED + _MOST_EXPANSION * file.stat().st_size)
    if (size := sum(each.file_size for each in archive.filelist)) > limit:
        raise DataError(f"{file.name} is too large: it unpacks to {size:,} bytes, and the limit is {limit:,}.")
    if _MANIFEST not in archive.namelist():
        raise _foreign(file)
    if archive.getinfo(_MANIFEST).file_size > MAX_JSON_BYTES:
        raise DataError(f"{file.name} is too large: the limit for its JSON is {MAX_JSON_BYTES:,} bytes.")
    manifest = json.loads(archive.read(_MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("format") != _FORMAT:
        raise _foreign(file)
    if (version := manifest["version"]) > VERSION:
        raise DataError(
            f"{file.name} has format version {version}, newer than this moindre's, {VERSION}. Upgrade moindre."
        )
    if _digest(records := manifest["records"], archive) != manifest["sha256"]:
        raise ValueError("the checksum differs")

    @cache
    def array(at: int) -> Array:
        with archive.open(f"arrays/{at}.npy") as member:
            values = np.lib.format.read_array(member, allow_pickle=False)
            if values.dtype.kind not in "fiub" or member.read(1):
                raise ValueError("an array is not of numbers alone")
        return values.astype(values.dtype.newbyteorder("="), copy=False)

    return decode(records, array)

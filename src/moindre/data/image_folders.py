"""Finds the pictures in a folder, and the class of each."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError, OptionError, counted, listing

_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pbm"}
)
_SPLITS = frozenset({"train", "training", "test", "testing", "val", "valid", "validation"})
_NUMBERED_CLASS = re.compile(r"(\D+\d+)[\W_]+\d+")  # as in class2_017
_NUMBERED = re.compile(r"(\D*?[^\W\d_])[\W_]*\d.*", re.DOTALL)


def _natural(path: Path) -> list[list[Any]]:
    pieces = (re.split(r"([0-9]+)", part.casefold()) for part in path.parts)
    return [[int(piece) if at % 2 else piece for at, piece in enumerate(each)] for each in pieces] + [[path.name]]


def find_images(path: str | os.PathLike[str]) -> tuple[list[Path], str]:
    """The pictures at or under a path, and a note if other files were skipped. Hidden ones are passed over."""
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"Images are read from a folder's path, not from a {type(path).__name__}.")
    root = Path(path).expanduser()
    if not root.exists():
        raise DataError(f"There is no folder {str(path)!r}.")
    found = [root] if root.is_file() else []
    for parent, folders, names in os.walk(root, followlinks=True):
        real = Path(parent).resolve()
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX")) and not real.is_relative_to((real / name).resolve())
        ]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    found.sort(key=_natural)
    files, others = ([file for file in found if (file.suffix.lower() in _SUFFIXES) == kept] for kept in (True, False))
    if not files:
        raise DataError(f"There are no images in {str(path)!r}. They must be JPEG, PNG, BMP, GIF, TIFF, WebP or PGM.")
    listed = listing(repr(str(file.relative_to(root))) for file in others)
    return files, f"Skipped {counted(len(others), 'file')}, not being images: {listed}." * bool(others)


def labels_of(files: list[Path], folder: str | os.PathLike[str]) -> Array:
    root = Path(folder).expanduser()
    parts = [file.relative_to(root).parts for file in files]
    # Unpacking an archive often leaves a single folder around the rest.
    while all(len(each) > 1 and each[0] == parts[0][0] for each in parts):
        parts = [each[1:] for each in parts]
    if any(len(each) > 1 for each in parts):
        if loose := [each[0] for each in parts if len(each) == 1]:
            raise DataError(f"Each sub-folder is a class, but {listing(map(repr, loose), 4)} lie in none. Move them.")
        if splits := sorted({each[0] for each in parts if each[0].lower() in _SPLITS}):
            raise DataError(
                f"The sub-folders {listing(map(repr, splits))} split the data, so the classes are unclear. Give one."
            )
        if repeated := _repeated_subfolder(parts):
            raise DataError(
                f"Several sub-folders hold a folder {repeated!r}, so the classes are unclear. Give one of them."
            )
        return np.array([each[0] for each in parts], dtype=object)
    names = [(file.name, _NUMBERED.fullmatch(file.stem)) for file in files]
    if unnamed := [name for name, found in names if not found]:
        raise DataError(
            f"Cannot tell the class of {listing(map(repr, unnamed), 4)}. Use a sub-folder per class, "
            "or names such as pos12.jpg and neg7.jpg."
        )
    labels = [found[1].lower() for _, found in names if found]
    if len(set(labels)) == 1 and all(numbered := [_NUMBERED_CLASS.fullmatch(file.stem) for file in files]):
        labels = [found[1].lower() for found in numbered if found]
    return np.array(labels, dtype=object)


def _repeated_subfolder(parts: list[tuple[str, ...]]) -> str | None:
    """As with train/cat and test/cat."""
    inner = Counter(name for _, name in {each[:2] for each in parts if len(each) > 2})
    return min((name for name, count in inner.items() if count > 1), default=None) if len(inner) > 1 else None


def is_image_path(path: str | os.PathLike[str]) -> bool:
    return os.path.isdir(path) or Path(path).suffix.lower() in _SUFFIXES

"""Reads a folder of pictures as rows of numbers."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError, FitWarning, OptionError, check_choice, check_count, counted, listing
from moindre.core.progress import Progress
from moindre.core.summaries import merge
from moindre.core.threads import map_reduce

MAX_SIDE, MAX_NUMBERS = 4_096, 2_000_000_000
_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pbm"}
)
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_SPLITS = frozenset({"train", "training", "test", "testing", "val", "valid", "validation"})
_LONGEST_DEFAULT = 128
# Dalal and Triggs (2005): nine orientations, in cells of eight pixels, normalised over blocks of two by two cells.
_CELL, _BLOCK, _ORIENTATIONS = 8, 2, 9
_NUMBERED_CLASS = re.compile(r"(\D+\d+)[\W_]+\d+")  # as in class2_017
_NUMBERED = re.compile(r"(\D*?[^\W\d_])[\W_]*\d.*", re.DOTALL)


def read_images(folder: str | os.PathLike[str], features: str = "pixels", size: Any = None) -> tuple[Array, Array]:
    """Gives (x, labels), from a sub-folder per class or from names such as pos12.jpg and neg7.jpg.

    A row of x is a picture's grey pixels from 0 to 1, or its "hog" features. `size` is (height, width), or one side.
    The default is the commonest size, reduced to at most 128 pixels. Rows follow the names, with 2 before 10.
    """
    recipe, (files, skipped) = ImageRecipe.of(features, size), find_images(folder)
    labels = labels_of(files, folder)
    if skipped:
        warnings.warn(skipped, FitWarning, stacklevel=2)
    return recipe.sized_for(files).rows(files), labels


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


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    from PIL import Image, UnidentifiedImageError

    try:
        with Image.open(file, formats=_FORMATS) as picture:
            yield picture
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        cause = "it is not an image" if isinstance(error, UnidentifiedImageError) else str(error).rstrip(".")
        raise DataError(f"The image {str(file)!r} is broken: {cause}. Replace or remove it.") from None


def _upright_size(file: Path) -> tuple[int, int]:
    with _opened(file) as picture:
        is_turned = picture.getexif().get(0x0112, 1) in (5, 6, 7, 8)
        return picture.size if is_turned else picture.size[::-1]  # type: ignore[no-any-return]


def _grey(file: Path, size: tuple[int, int]) -> Array:
    from PIL import Image, ImageOps

    with _opened(file) as picture:
        picture.draft(None, (2 * max(size),) * 2)
        picture = ImageOps.exif_transpose(picture)
        white = (
            65535.0
            if picture.mode.startswith("I")
            else 1.0
            if picture.mode == "F" and np.asarray(picture).max() < 2
            else 255.0
        )
        if white == 255 and picture.has_transparency_data:
            picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
        grey = Image.fromarray(np.asarray(picture.convert("L") if white == 255 else picture, np.float32))
        return np.asarray(grey.resize(size[::-1], Image.Resampling.BILINEAR)) / np.float32(white)  # type: ignore[no-any-return]


class ImageRecipe(NamedTuple):
    """How a picture becomes a row."""

    features: str
    size: tuple[int, int] | None  # (height, width)

    @classmethod
    def of(cls, features: str, size: Any) -> Self:
        check_choice("features", features, ("pixels", "hog"))
        if size is None:
            return cls(features, None)
        sides = list(size) if isinstance(size, tuple | list) or np.ndim(size) else [size, size]
        for side in sides:
            check_count(
                "Each side in size" + ", for HOG," * (features == "hog"),
                side,
                _CELL * _BLOCK if features == "hog" else 1,
            )
        if len(sides) != 2 or max(sides) > MAX_SIDE:
            raise OptionError(f"size must be (height, width), each at most {MAX_SIDE:,}.")
        return cls(features, (int(sides[0]), int(sides[1])))

    def sized_for(self, files: list[Path]) -> Self:
        if self.size is not None:
            return self
        sizes = Counter(map(_upright_size, files[:: len(files) // 200 + 1]))
        ranked = sorted(sizes.elements(), key=lambda size: (size[0] / size[1], size))
        # Where no size is common, one of middling shape serves.
        size = max([ranked[len(ranked) // 2], *sizes], key=sizes.__getitem__)
        ratio, least = min(_LONGEST_DEFAULT / max(size), 1.0), _CELL * _BLOCK if self.features == "hog" else 1
        return self._replace(size=(max(round(size[0] * ratio), least), max(round(size[1] * ratio), least)))

    @property
    def width(self) -> int:
        assert self.size is not None
        down, across = self.size if self.features == "pixels" else (side // _CELL - _BLOCK + 1 for side in self.size)
        return down * across * (1 if self.features == "pixels" else _BLOCK**2 * _ORIENTATIONS)

    def rows(self, files: list[Path]) -> Array:
        if len(files) * self.width > MAX_NUMBERS:
            raise DataError(f"These images make over {MAX_NUMBERS:,} numbers, which is the limit. Use a smaller size.")
        x = np.empty((len(files), self.width), np.float32)
        with Progress("images", len(files)) as progress:

            def fill(start: int) -> None:
                for at in range(start, min(start + 32, len(files))):
                    x[at] = self._row(files[at])
                    progress.advance(1)

            map_reduce(fill, range(0, len(files), 32), merge)
        return x

    def _row(self, file: Path) -> Array:
        assert self.size is not None
        grey = _grey(file, self.size)
        if self.features == "pixels":
            return grey.ravel()
        from skimage.feature import hog

        return hog(grey, _ORIENTATIONS, (_CELL, _CELL), (_BLOCK, _BLOCK))  # type: ignore[no-any-return]

    def read(self, path: str | os.PathLike[str]) -> tuple[Array, list[Path]]:
        """Unlabelled pictures, and their files."""
        files, skipped = find_images(path)
        if skipped:
            warnings.warn(skipped, FitWarning, stacklevel=3)
        return self.rows(files), files

"""Reads a folder of pictures as rows of numbers."""

import math
import os
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError, FitWarning, OptionError, check_between, check_choice, check_count
from moindre.core.progress import Progress
from moindre.core.summaries import merge
from moindre.core.threads import map_reduce
from moindre.data.grey_levels import DEEP_TYPES, deep_pixels, deep_type, grey_levels, white_for
from moindre.data.image_folders import find_images, labels_of

MAX_SIDE, MAX_NUMBERS = 4_096, 2_000_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_LONGEST_DEFAULT = 128
# Dalal and Triggs (2005): nine orientations, in cells of eight pixels, normalised over blocks of two by two cells.
_CELL, _BLOCK, _ORIENTATIONS = 8, 2, 9


def read_images(
    folder: str | os.PathLike[str], features: str = "pixels", size: Any = None, white: float | None = None
) -> tuple[Array, Array]:
    """Gives (x, labels), from a sub-folder per class or from names such as pos12.jpg and neg7.jpg.

    A row of x is a picture's grey pixels from 0 to 1, or its "hog" features. `size` is (height, width), or one side.
    The default is the commonest size, reduced to at most 128 pixels. Rows follow the names, with 2 before 10.
    `white` is the level of white in TIFFs of floats or of 32 bits. By default the brightest among them decides.
    """
    recipe, (files, skipped) = ImageRecipe.of(features, size, white), find_images(folder)
    labels = labels_of(files, folder)
    if skipped:
        warnings.warn(skipped, FitWarning, stacklevel=2)
    return recipe.sized_for(files).scaled_for(files).rows(files), labels


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    from PIL import Image, UnidentifiedImageError

    try:
        with Image.open(file, formats=_FORMATS) as picture:
            yield picture
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        cause = str(error).rstrip(".")
        if isinstance(error, UnidentifiedImageError):
            is_tiff = file.suffix.lower() in (".tif", ".tiff")
            cause = "it is not an image" + ", or has pixels of 64 bits, which cannot be read" * is_tiff
        raise DataError(f"The image {str(file)!r} is broken: {cause}. Replace or remove it.") from None


def _upright_size(file: Path) -> tuple[int, int]:
    from PIL import ImageOps

    with _opened(file) as picture:
        if picture.format == "TIFF":
            # Pillow may or may not have turned its size already.
            return ImageOps.exif_transpose(picture).size[::-1]
        is_turned = picture.getexif().get(0x0112, 1) in (5, 6, 7, 8)
        return picture.size if is_turned else picture.size[::-1]  # type: ignore[no-any-return]


class ImageRecipe(NamedTuple):
    """How a picture becomes a row."""

    features: str
    size: tuple[int, int] | None  # (height, width)
    whites: Mapping[str, float] | None = None  # as in `grey_levels`

    @classmethod
    def of(cls, features: str, size: Any, white: float | None = None) -> Self:
        check_choice("features", features, ("pixels", "hog"))
        if white is not None:
            check_between("white", white, 0, math.inf)
        whites = {} if white is None else dict.fromkeys(DEEP_TYPES, float(white))
        if size is None:
            return cls(features, None, whites)
        sides = list(size) if isinstance(size, tuple | list) or np.ndim(size) else [size, size]
        for side in sides:
            check_count(
                "Each side in size" + ", for HOG," * (features == "hog"),
                side,
                _CELL * _BLOCK if features == "hog" else 1,
            )
        if len(sides) != 2 or max(sides) > MAX_SIDE:
            raise OptionError(f"size must be (height, width), each at most {MAX_SIDE:,}.")
        return cls(features, (int(sides[0]), int(sides[1])), whites)

    def sized_for(self, files: list[Path]) -> Self:
        if self.size is not None:
            return self
        sizes = Counter(map(_upright_size, files[:: len(files) // 200 + 1]))
        ranked = sorted(sizes.elements(), key=lambda size: (size[0] / size[1], size))
        # Where no size is common, one of middling shape serves.
        size = max([ranked[len(ranked) // 2], *sizes], key=sizes.__getitem__)
        ratio, least = min(_LONGEST_DEFAULT / max(size), 1.0), _CELL * _BLOCK if self.features == "hog" else 1
        return self._replace(size=(max(round(size[0] * ratio), least), max(round(size[1] * ratio), least)))

    def scaled_for(self, files: list[Path]) -> Self:
        """With a white for each type among these pictures that has none yet."""
        if self.whites is None:
            return self
        brightest: dict[str, float] = {}
        for file in files:
            with _opened(file) as picture:
                if (kind := deep_type(picture)) and kind not in self.whites:
                    brightest[kind] = max(brightest.get(kind, 0.0), float(deep_pixels(picture, kind).max()))
        return self._replace(whites={kind: white_for(level) for kind, level in brightest.items()} | dict(self.whites))

    @property
    def width(self) -> int:
        assert self.size is not None
        down, across = self.size if self.features == "pixels" else (side // _CELL - _BLOCK + 1 for side in self.size)
        return down * across * (1 if self.features == "pixels" else _BLOCK**2 * _ORIENTATIONS)

    def rows(self, files: list[Path]) -> Array:
        """It must be sized and scaled for them."""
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
        with _opened(file) as picture:
            grey = grey_levels(picture, self.size, self.whites)
        if self.features == "pixels":
            return grey.ravel()
        from skimage.feature import hog

        return hog(grey, _ORIENTATIONS, (_CELL, _CELL), (_BLOCK, _BLOCK))  # type: ignore[no-any-return]

    def read(self, path: str | os.PathLike[str]) -> tuple[Array, list[Path]]:
        """Unlabelled pictures, and their files."""
        files, skipped = find_images(path)
        if skipped:
            warnings.warn(skipped, FitWarning, stacklevel=3)
        return self.scaled_for(files).rows(files), files

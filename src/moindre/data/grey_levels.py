"""A picture's pixels, from black at 0 to white at 1.

Up to 16 bits, a picture's type says what white is. A TIFF of floats or of 32 bits says nothing, so white is chosen for
all the pictures of its type together: were each scaled alone, a dark one would come out as bright as the others.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from moindre.core.arrays import Array

DEEP_TYPES = ("float32", "int32", "uint32")
_WHITES = (1.0, 2.0**8 - 1, 2.0**16 - 1, 2.0**24 - 1, 2.0**31 - 1, 2.0**32 - 1)
_OVERSHOOT = 1.1  # as filtering leaves
_PHOTOMETRIC, _SAMPLE_FORMAT = 262, 339  # tags of TIFF


def deep_type(picture: Any) -> str | None:
    """One of `DEEP_TYPES`, if the picture does not say what white is."""
    if picture.mode == "I" and picture.format == "TIFF":
        return "int32" if picture.tag_v2.get(_SAMPLE_FORMAT) == (2,) else "uint32"
    return "float32" if picture.mode == "F" else None


def deep_pixels(picture: Any, kind: str) -> Array:
    # Pillow takes every pixel of 32 bits for a signed one.
    pixels = np.asarray(picture).view(kind)
    if not np.isfinite(pixels).all():
        raise ValueError("some of its pixels are NaN or infinite")
    return pixels


def white_for(brightest: float) -> float:
    """The least of the usual ones that is bright enough."""
    return next((white for white in _WHITES if brightest <= _OVERSHOOT * white), brightest)


def grey_levels(picture: Any, size: tuple[int, int], whites: Mapping[str, float] | None) -> Array:
    """Upright, at (height, width). Without `whites`, as a model of the first file format was trained."""
    from PIL import Image, ImageOps

    kind = deep_type(picture)
    is_inverted = picture.format == "TIFF" and picture.tag_v2.get(_PHOTOMETRIC) == 0
    picture.draft(None, (2 * max(size),) * 2)
    picture = ImageOps.exif_transpose(picture)
    if whites is not None and kind is not None:
        pixels, white = deep_pixels(picture, kind), whites[kind]
    elif picture.mode.startswith("I"):
        pixels, white = np.asarray(picture), 65535.0
    elif picture.mode == "F" and np.asarray(picture).max() < 2:
        pixels, white = np.asarray(picture), 1.0
    else:
        if picture.has_transparency_data:
            picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
        pixels, white = np.asarray(picture.convert("L")), 255.0
        # Up to 8 bits, Pillow has put black at zero.
        is_inverted = False
    resized = Image.fromarray(pixels.astype(np.float32)).resize(size[::-1], Image.Resampling.BILINEAR)
    levels: Array = np.asarray(resized) / np.float32(white)
    return 1 - levels if is_inverted and whites is not None else levels

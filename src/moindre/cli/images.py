"""`moindre fit FOLDER`."""

from dataclasses import replace
from typing import Any

import numpy as np

import moindre as md
from moindre.cli.terminal import tell
from moindre.core.errors import DataError, counted, listing
from moindre.data.image_folders import find_images, labels_of
from moindre.data.images import ImageRecipe
from moindre.models.folds import random_folds

_FOLDS = 4


def fit_images(
    folder: str, model: str, options: dict[str, Any], features: str | None, size: Any, seed: int
) -> tuple[Any, dict[str, Any]]:
    """Trains on three quarters of each class, and measures on the rest."""
    files, skipped = find_images(folder)
    labels = labels_of(files, folder)
    classes, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    found = listing((f"{name!r} ({count:,})" for name, count in zip(classes, counts)), 12)
    if len(classes) < 2 or counts.min() < 2:
        raise DataError(f"A classifier needs two or more classes, each of two or more images. These are {found}.")
    if model == "perceptron" and len(classes) > 2:
        raise DataError(f"A perceptron takes two classes, but these are {found}. Use --model neuralnet.")
    is_tiny = isinstance(size, int | tuple) and np.min(size) < 16
    recipe = ImageRecipe.of(features or ("pixels" if is_tiny else "hog"), size).sized_for(files).scaled_for(files)
    assert recipe.size is not None
    if skipped:
        tell(f"Note: {skipped}")
    tell(f"{counted(len(files), 'image')}: {found}. Inputs: {recipe.features}, at {recipe.size[0]}x{recipe.size[1]}.")
    x, is_held = recipe.rows(files), random_folds(codes, _FOLDS, seed) == 1
    seeded = {"seed": seed} if model == "neuralnet" else {}
    fit = replace(getattr(md, model)(x[~is_held], labels[~is_held], **options, **seeded), _images=recipe)
    is_right = fit.predict(x[is_held], "class") == labels[is_held]
    return fit, {"test_accuracy": float(is_right.mean()), "test_nobs": len(is_right)}

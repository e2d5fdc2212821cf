"""The cases that tests/recorded/inference.R recorded, and our fits of them."""

import json
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import moindre as md

RECORDED = Path(__file__).parents[1] / "recorded"
_CASES = [json.loads(line) for line in (RECORDED / "inference.jsonl").read_text().splitlines()]


def recorded(*kinds, where=lambda case: True):
    """Runs a test on each recorded case of these kinds."""
    cases = [case for case in _CASES if case["kind"] in kinds and where(case)]
    assert cases
    models = [case.get("model") or case["models"][-1] for case in cases]
    return pytest.mark.parametrize("case", cases, ids=[", ".join(list(model.values())[1:]) for model in models])


@cache
def table(name):
    data = md.datasets.load(name) if name in md.datasets.RESPONSES else md.read_table(RECORDED / "data" / f"{name}.csv")
    row = np.arange(1, len(data) + 1)
    return data.assign(w=1 + row % 3, w0=row % 4, shift=row % 5 / 10)


@cache
def fit_of(data, formula, epsilon=1e-14, **options):
    if "family" in options:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Overdispersion")
            return md.glm(formula, table(data), epsilon=epsilon, **options)
    return md.lm(formula, table(data), **options)


def is_glm(case):
    return "family" in case["model"]


def assert_close(ours, theirs, rtol=1e-6, atol=0.0):
    """R's NA is recorded as None, and must be NaN here."""
    ours, theirs = np.asarray(ours, dtype=float), np.array(theirs, dtype=float)
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=atol)

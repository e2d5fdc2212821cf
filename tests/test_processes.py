"""Compiled models work from a read-only install, in several new processes at once, and after a fork."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import moindre as md

FIT = "import moindre as md; print(md.perceptron([[0], [1], [3]], [0, 0, 1]).converged, md.__file__)"


def started(**variables):
    return subprocess.Popen([sys.executable, "-c", FIT], env=os.environ | variables, stdout=subprocess.PIPE, text=True)


def test_nowhere_to_write(tmp_path):
    """Permissions do not bind root, so a file stands wherever a cache's folder would go."""
    package = shutil.copytree(
        Path(md.__file__).parent, tmp_path / "moindre", ignore=shutil.ignore_patterns("__pycache__")
    )
    (blocked := package / "kernels" / "__pycache__").touch()
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA", "NUMBA_CACHE_DIR"), str(blocked))
    assert started(PYTHONPATH=str(tmp_path), **places).communicate()[0] == f"True {package / '__init__.py'}\n"
    assert not list(tmp_path.rglob("*.nbi"))


def test_several_processes_fill_one_cache(tmp_path):
    def kept():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}

    processes = [started(NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(4)]
    assert [each.communicate()[0][:4] for each in processes] == ["True"] * 4
    before = kept()
    assert started(NUMBA_CACHE_DIR=str(tmp_path)).communicate()[0][:4] == "True"
    assert before
    assert kept() == before


def flipped(content):
    middle = slice(len(content) // 3, len(content) // 3 + 400)
    return content.replace(content[middle], bytes(255 - byte for byte in content[middle]))


@pytest.mark.parametrize(("pattern", "damage"), [("*.nbi", lambda _: b""), ("*.nbc", flipped)])
def test_a_damaged_cache_is_rebuilt(tmp_path, pattern, damage):
    started(NUMBA_CACHE_DIR=str(tmp_path)).communicate()
    damaged = {path: damage(path.read_bytes()) for path in tmp_path.rglob(pattern)}
    for path, content in damaged.items():
        path.write_bytes(content)
    assert started(NUMBA_CACHE_DIR=str(tmp_path)).communicate()[0][:4] == "True"
    assert any(path.read_bytes() != content for path, content in damaged.items())


def test_a_cache_that_cannot_be_replaced(tmp_path):
    started(NUMBA_CACHE_DIR=str(tmp_path)).communicate()
    for path in list(tmp_path.rglob("*.nbi")):
        path.unlink()
        path.mkdir()
    assert started(NUMBA_CACHE_DIR=str(tmp_path)).communicate()[0][:4] == "True"


def predictions(x):
    y = np.sin(x[:, 0]) + x[:, 1]
    fits = [
        md.cv_glmnet(x, y > 0.3 * x[::-1, 2], "binomial", nlambda=5),
        md.gam(x[:, :2], y),
        md.ppr(x[:, :3], y, "auto", 2),
        md.neuralnet(x, y, 256, batch_size=128, epochs=2),  # large enough for a second thread
    ]
    return np.array([fit.fitted for fit in fits])


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork", "ignore::moindre.FitWarning")
def test_after_a_fork():
    x = np.random.default_rng(0).standard_normal((600, 12))
    expected = predictions(x)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for found in pool.map_async(predictions, [x, x]).get(120):
            np.testing.assert_allclose(found, expected, atol=1e-6)

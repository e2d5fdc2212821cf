import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from moindre.cli import main
from moindre.data import source


@pytest.fixture
def outside_data():
    """Data sets that the project may not ship."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the data sets in ../shared/data, which are not part of the project")
    return folder


@pytest.fixture
def chunk_rows(monkeypatch):
    """Call it with the number of rows that a chunk should have."""

    def set_to(count):
        monkeypatch.setattr(source, "_FEWEST_ROWS", count)
        monkeypatch.setattr(source, "_MOST_ROWS", count)

    return set_to


@pytest.fixture
def run(monkeypatch, capsys):
    """Gives the exit status, standard output and standard error."""

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["moindre", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        code = stop.value.code
        return (1, out, err + code) if isinstance(code, str) else (code, out, err)

    return command


@pytest.fixture
def base():
    """50 rows of y = 1 + 2x - z + noise."""
    rng = np.random.default_rng(1)
    x, z, noise = rng.standard_normal((3, 50))
    return pd.DataFrame({"y": 1 + 2 * x - z + 0.3 * noise, "x": x, "z": z})


@pytest.fixture
def stripes(tmp_path):
    """A folder of noisy pictures whose stripes run one way or the other."""
    from PIL import Image

    folder, rng = tmp_path / "stripes", np.random.default_rng(0)
    folder.mkdir()
    for number in range(12):
        pixels = (rng.integers(60, size=(32, 32)) + 150 * (np.arange(32) // 8 % 2)).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"upright{number}.png")
        Image.fromarray(pixels.T).save(folder / f"level{number}.png")
    (folder / "README").write_text("Stripes.")
    return folder

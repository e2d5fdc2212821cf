from pathlib import Path

import numpy as np
import pandas as pd
import pytest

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
def base():
    """50 rows of y = 1 + 2x - z + noise."""
    rng = np.random.default_rng(1)
    x, z, noise = rng.standard_normal((3, 50))
    return pd.DataFrame({"y": 1 + 2 * x - z + 0.3 * noise, "x": x, "z": z})

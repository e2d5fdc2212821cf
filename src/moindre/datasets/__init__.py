"""Small public data sets, as distributed with R. `SOURCES.md`, beside this file, credits them."""

from importlib import resources
from typing import TYPE_CHECKING

from moindre.core.errors import check_choice
from moindre.data.files import read_table

if TYPE_CHECKING:
    import pandas as pd

# Each data set, and the column that is usually its response.
RESPONSES = {
    "prestige": "prestige",
    "iris": "Petal.Length",
    "trees": "Volume",
    "longley": "Employed",
    "economics": "unemploy",
}


def load(name: str) -> "pd.DataFrame":
    """A new pandas frame of the data set called `name`: prestige, iris, trees, longley or economics."""
    check_choice("The data set", name, RESPONSES)
    with resources.as_file(resources.files(__name__) / f"{name}.csv") as path:
        return read_table(path)

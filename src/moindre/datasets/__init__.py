"""Small public data sets, as distributed with R. `SOURCES.md`, beside this file, credits them."""

from importlib import resources
from typing import TYPE_CHECKING

from moindre.core.errors import check_choice
from moindre.data.files import read_table

if TYPE_CHECKING:
    import pandas as pd

NAMES = ("prestige", "iris", "trees", "longley", "economics")


def load(name: str) -> "pd.DataFrame":
    """A new pandas frame of the data set called `name`, one of `NAMES`."""
    check_choice("The data set", name, NAMES)
    with resources.as_file(resources.files(__name__) / f"{name}.csv") as path:
        return read_table(path)

"""Small public data sets, as distributed with R. `SOURCES.md`, beside this file, credits them."""

from importlib import resources
from typing import TYPE_CHECKING

from moindre.core.errors import check_choice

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
    from pyarrow import csv

    check_choice("The data set", name, RESPONSES)
    with resources.as_file(resources.files(__name__) / f"{name}.csv") as path:
        frame: pd.DataFrame = csv.read_csv(
            path, convert_options=csv.ConvertOptions(strings_can_be_null=True)
        ).to_pandas(date_as_object=False)
    return frame

"""Makes the numbers of new rows mean what those of the fit meant, where a file shows their unit."""

from moindre.core.errors import DataError
from moindre.data.columns import numbers
from moindre.data.table import Table
from moindre.data.units import FRACTION, PERCENT, PLAIN, are_compatible, described, remedy, spelled_as
from moindre.design.design import Design


def match_units(table: Table, design: Design) -> None:
    """The columns must have been read, since only then are their units known."""
    for name in dict.fromkeys(name for variable in design.predictors for name in variable.numeric_columns):
        if (own := spelled_as(name, table.units)) is None:
            continue
        fitted, unit = design.units.get(name, PLAIN), table.units[own]
        if not are_compatible(fitted, unit):
            converted = " If you have converted the column already, clear the frame's attrs." * (not table.file)
            raise DataError(
                f"Column {name!r} of {table.file or 'the new rows'} holds {described(unit)}, but the model was fitted "
                f"on {described(fitted)} there. {remedy(fitted, unit)}{converted}"
            )
        if {fitted, unit} == {PERCENT, FRACTION}:
            values = numbers(table.column(name))
            table.columns[name] = 100 * values if fitted == PERCENT else values / 100
            table.units = {**table.units, own: fitted}

"""The DATA argument, the options for reading it, and the files that a command writes."""

import glob
import os
from collections.abc import Mapping
from typing import Annotated, Any

import typer

import moindre as md
from moindre.core.errors import DataError, OptionError, listing, suggestion
from moindre.core.numerals import quote_name
from moindre.data.reading.options import FLAGS, ReadOptions

Data = Annotated[
    str, typer.Argument(help="A file, a pattern, - for standard input, or a bundled data set such as prestige.")
]
Formula = Annotated[str | None, typer.Argument(help="As in R. The default is the last column on the rest.")]
Weights = Annotated[str | None, typer.Option(help="The column that holds each row's weight.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of the summary.")]
Report = Annotated[str | None, typer.Option(help="Write an HTML page here.")]
Save = Annotated[str | None, typer.Option(help="Write the model here, for moindre predict.")]
KeepValues = Annotated[
    bool, typer.Option("--keep-values", help="Let --save write a model that holds values of its predictors.")
]

Sheet = Annotated[str | None, typer.Option(help="The workbook's sheet, or the data frame of an .RData file.")]
Separator = Annotated[str | None, typer.Option(help="The separator, if it is misjudged: a character, or tab.")]
Decimal = Annotated[str | None, typer.Option(help="The decimal mark, . or , where 1,234 is ambiguous.")]
DayFirst = Annotated[bool | None, typer.Option("--dayfirst/--monthfirst", help="How to read 01/02/2024.")]
Header = Annotated[int | None, typer.Option(help="The line that holds the names; 0 for none.")]
Missing = Annotated[list[str] | None, typer.Option(help="Another mark of a missing value. It may be repeated.")]
Text = Annotated[list[str] | None, typer.Option(help="A column to take as written, NA too. It may be repeated.")]
Ragged = Annotated[str | None, typer.Option(help="fill or skip, for rows with too few or too many cells.")]
Encoding = Annotated[str | None, typer.Option(help="If not UTF-8, UTF-16 or Windows-1252.")]
KeepFooter = Annotated[bool | None, typer.Option("--keep-footer", help="Take no last rows for totals or footnotes.")]
Multiline = Annotated[
    bool | None, typer.Option("--multiline", help="Trust quoted cells that span what look like rows.")
]
Percent = Annotated[str | None, typer.Option(help="What 5% is beside plain numbers: fraction for 0.05, number for 5.")]


def reading_options(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {name: parameters[name] for name in FLAGS if parameters[name] not in (None, (), [])}


def bundled_name(data: str) -> str | None:
    known = md.datasets.RESPONSES
    is_file = data == "-" or os.path.exists(path := os.path.expanduser(data)) or bool(glob.glob(path, recursive=True))
    if data.lower() in known and not os.path.isfile(data):
        return data.lower()
    if not is_file:
        raise DataError(
            f"{data!r} is neither a file nor a bundled data set ({listing(known)}).{suggestion(data, known)}"
        )
    return None


def holds_images(data: str) -> bool:
    """Any folder but one of Parquet files is taken for pictures."""
    from moindre.data.streams.paths import parquet_in

    return os.path.isdir(folder := os.path.expanduser(data)) and not parquet_in(folder)


def open_data(data: str, options: dict[str, Any]) -> tuple[Any, str | None]:
    """The table, and for a bundled one its usual response."""
    from moindre.data.frames import open_table

    if name := bundled_name(data):
        ReadOptions(**options).check_none_given(f"{name} is a bundled data set")
        table = open_table(md.datasets.load(name))
        table.code = f"md.datasets.load({name!r})"
        return table, md.datasets.RESPONSES[name]
    return md.scan_table(data, **options), None


def default_formula(response: str | None, columns: list[str], weights: str | None) -> str:
    if not columns:
        raise DataError("The data have no column to be the response.")
    return f"{quote_name(response or columns[-1])} ~ ." + (f" - {quote_name(weights)}" if weights else "")


def check_outputs(outputs: Mapping[str, str | None], *inputs: str) -> None:
    """Before any work: each can be written, and none is an input or another output."""
    paths = [os.path.expanduser(each) for each in inputs if each != "-"]
    if folders := list(filter(os.path.isdir, paths)):
        from moindre.data.streams.paths import parquet_in

        paths += [path for folder in folders for path in parquet_in(folder)]
    taken = [
        os.path.realpath(found)
        for path in paths
        for found in ([path] if os.path.exists(path) else glob.glob(path, recursive=True))
    ]
    for option, given in outputs.items():
        if given is None:
            continue
        path = os.path.realpath(os.path.expanduser(given))
        if any(_is_same(path, other) for other in taken) or ("-" in inputs and _is_same(path, "/dev/stdin")):
            raise OptionError(f"{option} would overwrite {given!r}, which this command also uses. Give another name.")
        if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path)):
            raise OptionError(f"{option} must name a file in a folder that exists, not {given!r}.")
        taken.append(path)


def _is_same(path: str, other: str) -> bool:
    return path == other or (os.path.isfile(path) and os.path.isfile(other) and os.path.samefile(path, other))


def write_outputs(result: Any, save: str | None, report: str | None, keep_values: bool) -> None:
    if save is not None:
        result.save(save, keep_values=keep_values)
    if report is not None:
        result.report(report)

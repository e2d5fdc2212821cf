"""`moindre predict`."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Annotated, Any

import typer

import moindre as md
from moindre.cli import data as given
from moindre.cli.terminal import tell
from moindre.core.errors import DataError, OptionError, check_choice, counted
from moindre.core.writing import replacing
from moindre.data.reading.options import ReadOptions

_IMAGES_AT_ONCE = 1_024


def predict(
    context: typer.Context,
    model: Annotated[str, typer.Argument(help="A file written by --save.")],
    data: Annotated[str, typer.Argument(help="As for fit; for an image model, a picture or a folder.")],
    output: Annotated[str | None, typer.Option("--output", "-o", help="A CSV or .parquet file.")] = None,
    kind: Annotated[
        str | None, typer.Option("--type", help="response, link or class. The default is class for named classes.")
    ] = None,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add a column for each class.")] = False,
    interval: Annotated[str | None, typer.Option(help="confidence or prediction: add lwr and upr.")] = None,
    level: Annotated[float | None, typer.Option(help="Of the interval; 0.95 by default.")] = None,
    se: Annotated[bool, typer.Option("--se", help="Add the standard error.")] = False,
    weights: Annotated[str | None, typer.Option(help="The column of weights, for a prediction interval.")] = None,
    lambda_: Annotated[str | None, typer.Option("--lambda", help="A number, lambda_min or lambda_1se.")] = None,
    keep: Annotated[list[str] | None, typer.Option(help="A column to copy, such as an ID. It may be repeated.")] = None,
    sheet: given.Sheet = None,
    sep: given.Separator = None,
    decimal: given.Decimal = None,
    dayfirst: given.DayFirst = None,
    header: given.Header = None,
    na: given.Missing = None,
    text: given.Text = None,
    ragged: given.Ragged = None,
    encoding: given.Encoding = None,
    keep_footer: given.KeepFooter = None,
    multiline: given.Multiline = None,
    percent: given.Percent = None,
) -> None:
    """Predict from a saved model. It writes a row for each row of DATA, by default as CSV on standard output."""
    from moindre.data.reading.formats import PARQUET_SUFFIXES
    from moindre.data.writing import csv_writer, parquet_writer

    given.check_outputs({"--output": None if output == "-" else output}, model, data)
    fit = md.load(model)
    if level is not None and interval is None:
        raise OptionError("--level is for an --interval.")
    spread = {"interval": interval, "level": level, "se": se or None, "weights": weights}
    predictor = _Predictor(
        fit, kind, probabilities, {name: value for name, value in spread.items() if value is not None}, lambda_
    )
    notes, n_missing = dict[str, None](), 0
    is_images = getattr(fit, "_images", None) is not None
    pieces = (
        _images(fit, data, output)
        if is_images
        else _tables(fit, data, given.reading_options(context.params), keep or [], weights)
    )
    writer = parquet_writer if (output or "").lower().endswith(PARQUET_SUFFIXES) else csv_writer
    with (
        warnings.catch_warnings(record=True, action="always", category=md.FitWarning) as caught,
        nullcontext(sys.stdout.buffer) if output in (None, "-") else replacing(output or "") as stream,
        writer(stream) as write,
    ):
        for new, copied, more_notes in pieces:
            columns = predictor.columns(new)
            copied = [(name + "_" * (name in dict(columns)), values) for name, values in copied]
            n_missing += write([*copied, *columns])[len(copied)]
            notes |= dict.fromkeys(more_notes)
    for note in notes | dict.fromkeys(str(each.message) for each in caught):
        tell(f"Note: {note}")
    if n_missing:
        tell(f"Note: {counted(n_missing, 'row')} had a missing predictor, and so the prediction NA.")


class _Predictor:
    def __init__(
        self, fit: Any, kind: str | None, probabilities: bool, spread: dict[str, Any], lambda_: str | None
    ) -> None:
        self.fit, self.probabilities, self.spread, self.options = fit, probabilities, spread, dict[str, Any]()
        is_named = len(fit.classes) > 2 or any(isinstance(each, str) for each in fit.classes)
        self.kind = kind or ("class" if is_named and not spread else "response")
        check_choice("--type", self.kind, ("response", "link", "class"))
        if spread and not hasattr(fit, "confint"):
            raise OptionError("Only lm, glm and gam give intervals and standard errors.")
        if probabilities and (not fit.classes or isinstance(fit, md.PerceptronFit) or len(fit._responses) > 1):
            raise OptionError("--probabilities needs a model of the chances of classes, with one response.")
        if lambda_ is not None and not hasattr(fit, "lambdas"):
            raise OptionError("--lambda is for ridge, the lasso and the elastic net.")
        if lambda_ is not None:
            self.options["s"] = lambda_ if lambda_.startswith("lambda") else _number(lambda_)
        elif len(getattr(fit, "lambdas", ())) > 1 and not hasattr(fit, "lambda_min"):
            raise OptionError(
                f"This model is a path from {fit.lambdas[0]:.4g} to {fit.lambdas[-1]:.4g}. Choose a --lambda."
            )

    def columns(self, new: Any) -> list[tuple[str, Any]]:
        fit = self.fit
        values = fit.predict(new, self.kind, **self.spread, **self.options)
        if self.spread:
            columns = [("prediction" if name == "fit" else name, own.to_numpy()) for name, own in values.items()]
        elif values.ndim == 1:
            columns = [("prediction", values)]
        else:
            names = fit._responses if len(fit._responses) > 1 else fit.classes
            columns = [(f"prediction_{name}", own) for name, own in zip(names, values.T)]
        if self.probabilities:
            chances = fit.predict(new, "response", **self.options)
            by_class = chances.T if chances.ndim == 2 else (1 - chances, chances)
            columns += [(f"probability_{name}", own) for name, own in zip(fit.classes, by_class)]
        return columns


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise OptionError(f"--lambda must be a number, lambda_min or lambda_1se; it is {text!r}.") from None


_Piece = tuple[Any, list[tuple[str, Any]], list[str]]


def _tables(fit: Any, data: str, options: dict[str, Any], keep: list[str], weights: str | None) -> Iterator[_Piece]:
    from moindre.data.reading.patterns import MISSING
    from moindre.design.learning import OFFSET
    from moindre.design.new_labels import labels_by_column

    if given.holds_images(data) and data.lower() not in md.datasets.RESPONSES:
        raise DataError(f"{data!r} is a folder, but this model was not fitted on images.")
    design = fit._learning.design
    used = [name for name in (*design.predictor_columns, weights) if name and not name.startswith(OFFSET)]
    # A column that is only copied stays as it is written.
    labels = {**{name: MISSING for name in keep if name not in used}, **labels_by_column(design)}
    reading = ReadOptions(**options, known_labels=labels, keeps_empty_rows=True)
    wanted = list(dict.fromkeys([*used, *keep]))
    for table in [given.open_data(data, options)[0]] if given.bundled_name(data) else _read(data, reading, wanted):
        table.adopt_spellings(wanted)
        copied = [(name, table.row_labels() if table.row_labels and not name else table.raw(name)) for name in keep]
        yield table, copied, table.notes


def _read(data: str, options: ReadOptions, wanted: list[str]) -> Iterator[Any]:
    """At least one table. Of Parquet, only the wanted columns are read, and some may lie in the folders' names."""
    from moindre.data.files import read_pieces
    from moindre.data.streams.files import Files
    from moindre.data.streams.paths import is_parquet, locate

    located = locate(data)
    if all(map(is_parquet, located.paths)):
        files = Files(located, options)
        files.adopt_spellings(wanted)
        yield from files.select(wanted or files.names[:1]).tables()
    else:
        yield from (piece.table() for path in located.paths for piece in read_pieces(path, options))


def _images(fit: Any, data: str, output: str | None) -> Iterator[_Piece]:
    from moindre.data.image_folders import find_images

    files, skipped = find_images(data)
    given.check_outputs({"--output": None if output == "-" else output}, *map(str, files))
    root = os.path.expanduser(data)
    recipe = fit._images.scaled_for(files)
    for start in range(0, len(files), _IMAGES_AT_ONCE):
        own = files[start : start + _IMAGES_AT_ONCE]
        names = [os.path.relpath(file, root) if os.path.isdir(root) else file.name for file in own]
        yield (
            recipe.rows(own),
            [("file", [os.fsencode(name).decode(errors="replace") for name in names])],
            [skipped] * bool(skipped),
        )

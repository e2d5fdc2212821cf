"""The `moindre` command. It translates arguments and prints results; the models do the rest."""

import atexit
import gc
import os
import sys

import typer

from moindre.cli.compare import compare
from moindre.cli.fit import fit
from moindre.cli.play import play
from moindre.cli.predict import predict
from moindre.core.errors import MoindreError, OptionError
from moindre.report.text import printable

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for _command in (fit, predict, compare, play):
    app.command()(_command)


@app.callback()
def _describe() -> None:
    """Regression with R's formulas and R's numbers."""


def _refuse_expanded_pattern(arguments: list[str]) -> None:
    if arguments[:1] in (["fit"], ["compare"]) and len(arguments) > 2 and all(map(os.path.isfile, arguments[1:3])):
        raise OptionError("DATA is one argument. For several files, give a pattern in quotes, such as '*.csv'.")


def main() -> None:
    # Nearly every object belongs to a module, and searching those for cycles would be a fifth of a small fit's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # A console's code page may lack a letter of some column's name.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        _refuse_expanded_pattern(sys.argv[1:])
        # On Windows, Click would expand the * and ~ of a formula, and a pattern that we read ourselves.
        app(prog_name="moindre", windows_expand_args=False)
    except MoindreError as error:
        sys.exit(f"Error: {printable(str(error))}")
    except MemoryError:
        sys.exit("Error: this needs more memory than the machine has. Use fewer columns or rows.")

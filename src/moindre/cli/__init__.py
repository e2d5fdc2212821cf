"""The `moindre` command. It translates arguments and prints results; the models do the rest."""

import sys

import typer

from moindre.cli.compare import compare
from moindre.cli.fit import fit
from moindre.cli.play import play
from moindre.cli.predict import predict
from moindre.core.errors import MoindreError
from moindre.report.text import printable

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for _command in (fit, predict, compare, play):
    app.command()(_command)


@app.callback()
def _describe() -> None:
    """Regression with R's formulas and R's numbers."""


def main() -> None:
    # A console's code page may lack a letter of some column's name.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="moindre")
    except MoindreError as error:
        sys.exit(f"Error: {printable(str(error))}")
    except MemoryError:
        sys.exit("Error: this needs more memory than the machine has. Use fewer columns or rows.")

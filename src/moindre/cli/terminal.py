"""Notes go to standard error, so that standard output holds only results."""

import typer

from moindre.report.text import printable


def tell(message: str) -> None:
    typer.echo(printable(message), err=True)

"""Notes go to standard error, so that standard output holds only results."""

import json
import math
from typing import Any

import typer

from moindre.report.text import printable


def tell(message: str) -> None:
    typer.echo(printable(message), err=True)


def print_json(record: Any) -> None:
    print(json.dumps(_finite(record), indent=2, allow_nan=False))


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value

"""One self-contained HTML page. Users' text reaches it only through the template's escaping, or as pixels."""

import base64
import io
import math
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from moindre.core.errors import Doubt, FitError
from moindre.core.version import __version__
from moindre.core.writing import replacing
from moindre.report.text import printable

_MOST_ROWS, _MOST_COLUMNS, _DOTS_PER_INCH = 200, 30, 130


class Page(NamedTuple):
    title: str
    formula: str
    notes: Sequence[str]
    facts: Mapping[str, str]
    tables: Mapping[str, Any]  # pandas frames
    plots: Mapping[str, Callable[[], Any]]
    printout: str
    code: str
    advice: str = ""


def _cell(value: Any, column: object) -> str:
    if not isinstance(value, float):
        return "" if value is None else f"{value:,}" if type(value) is int else str(value)
    if math.isnan(value):
        return ""
    if column == "p_value":
        return f"{value:.3g}" if value >= 2.2e-16 else "< 2.2e-16"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 or (value.is_integer() and abs(value) < 1e4) else f"{value:.5g}"


def _table(title: str, frame: Any) -> dict[str, Any]:
    shown = frame.dropna(axis=1, how="all").iloc[:_MOST_ROWS, :_MOST_COLUMNS]
    rows = [
        (str(name), [(_cell(value, column), isinstance(value, str)) for column, value in zip(shown.columns, row)])
        for name, *row in shown.itertuples(name=None)
    ]
    is_cut = len(frame) > _MOST_ROWS or frame.shape[1] > _MOST_COLUMNS
    cut = f"The first part of {len(frame):,} rows and {frame.shape[1]:,} columns." * is_cut
    return {
        "title": title,
        "corner": frame.index.name or "",
        "columns": list(map(str, shown.columns)),
        "rows": rows,
        "cut": cut,
    }


def _picture(title: str, draw: Callable[[], Any]) -> dict[str, Any] | None:
    """None where the fit cannot give this plot, as a loaded one cannot give its residuals."""
    try:
        figure, picture = draw(), io.BytesIO()
    except FitError:
        return None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(picture, format="png", dpi=_DOTS_PER_INCH)
    return {
        "title": title,
        "width": round(figure.get_figwidth() * 96),
        "png": base64.b64encode(picture.getvalue()).decode(),
    }


def _shown(value: Any) -> Any:
    return "\n".join(printable(line.expandtabs()) for line in value.split("\n")) if isinstance(value, str) else value


def write_page(page: Page, path: str | os.PathLike[str]) -> None:
    environment = Environment(
        loader=PackageLoader("moindre.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        finalize=_shown,
    )
    html = environment.get_template("page.html").render(
        page._asdict(),
        notes=[(note, isinstance(note, Doubt)) for note in page.notes],
        tables=[_table(title, frame) for title, frame in page.tables.items() if len(frame)],
        plots=list(filter(None, (_picture(title, draw) for title, draw in page.plots.items()))),
        version=__version__,
    )
    with replacing(path) as stream:
        stream.write(html.encode())

"""The Python in the manual runs as written, prints what its page shows, and draws its page's pictures."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import moindre as md
from moindre import sklearn
from moindre.core import families

DOCS = Path(__file__).resolve().parents[1] / "docs"
examples = SimpleNamespace(**runpy.run_path(str(DOCS / "examples.py")))


@pytest.mark.parametrize("page", examples.PAGES, ids=lambda page: page.relative_to(DOCS.parent).as_posix())
@pytest.mark.filterwarnings("ignore::moindre.FitWarning")
def test_examples(page, request, monkeypatch):
    monkeypatch.setattr(families, "FAMILIES", families.FAMILIES.copy())  # one page adds a family
    drawn = []
    for example in examples.run(page, lambda: request.getfixturevalue("outside_data")):
        if example.shown is not None:
            assert example.printed.split() == example.shown.split()
        assert [path.name for path in example.pictures.values() if not path.is_file()] == []
        drawn += [path.name for path in example.pictures]
    assert drawn == [Path(path).name for path in examples.PICTURE.findall(page.read_text("utf-8"))]


def test_pictures_are_shown_once_and_small():
    shown = [Path(path).name for page in examples.PAGES for path in examples.PICTURE.findall(page.read_text("utf-8"))]
    kept = [path for path in DOCS.glob("pictures/*") if path.name != "speed.png"]  # which the benchmarks draw
    assert sorted(shown) == sorted(path.name for path in kept)
    assert [path.name for path in kept if path.stat().st_size > 80_000] == []


@pytest.mark.parametrize("module", [md, md.games, sklearn], ids=lambda module: module.__name__)
def test_the_reference_has_every_public_name(module):
    words = re.findall(r":: ([\w.]+)", (DOCS / "reference.md").read_text("utf-8"))
    names = [f"{module.__name__}.{name}" for name in module.__all__ if callable(getattr(module, name))]
    assert [name for name in names if name not in words] == []


@pytest.mark.filterwarnings("ignore::moindre.FitWarning")
def test_the_translations_of_r_calls_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    d = md.datasets.load("iris").set_axis(["y", "a", "b", "w", "g"], axis=1)
    d.to_csv("d.csv", index=False)
    scope = {"md": md, "d": d, "new": d.head(), "x": d[["a", "b"]], "y": d.y}
    table = (DOCS / "differences.md").read_text("utf-8").partition("| R | moindre |\n")[2].partition("\n\n")[0]
    calls = [call for row in table.splitlines() for call in re.findall("`(.*?)`", row.split("|")[2])]
    assert calls
    for call in calls:
        exec(call, scope)

"""Runs the Python in the manual's pages. As a script, it redraws their pictures:

    python docs/examples.py [--data FOLDER] [PAGE ...]

A page's blocks share their variables, and run in an empty folder. A `text` block is what the block before it prints,
and a picture is one that a block before it saves. Blocks that read from `data/` come last on their page.
"""

import argparse
import contextlib
import io
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image

DOCS = Path(__file__).resolve().parent
PAGES = [page for page in [DOCS.parent / "README.md", *sorted(DOCS.rglob("*.md"))] if b"```python" in page.read_bytes()]
PICTURE = re.compile(r"!\[[^\]]+\]\(((?:\.\./)?pictures/[^)]+)\)")
_EXAMPLE = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?(.*?)(?=```python|\Z)", re.DOTALL)


class Example(NamedTuple):
    printed: str
    shown: str | None
    pictures: dict[Path, Path]  # from each that the page shows next, to where the code should have saved it


def run(page: Path, find_data: Callable[[], Path | None]) -> Iterator[Example]:
    """Runs each block in turn. It stops at the first to read from `data/`, unless `find_data` gives that folder."""
    scope: dict[str, object] = {}
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "data")
        for found in _EXAMPLE.finditer(page.read_text("utf-8")):
            code, shown, prose = found.groups()
            if '"data/' in code and not link.exists():
                if (data := find_data()) is None:
                    return
                link.symlink_to(data.resolve())
            with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as output:
                exec(compile(code, f"<{page.name}>", "exec"), scope)
            pictures = [page.parent / path for path in PICTURE.findall(prose)]
            yield Example(output.getvalue(), shown, {path: Path(folder, path.name) for path in pictures})


def redraw(page: Path, data: Path | None) -> None:
    for example in run(page, lambda: data):
        for kept, drawn in example.pictures.items():
            with Image.open(drawn) as picture:
                # Of the palette methods, this one keeps the white white and the thin lines their colour.
                picture.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(kept, optimize=True)
            print(kept.name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Redraws the manual's pictures.")
    parser.add_argument("pages", nargs="*", type=Path, default=PAGES)
    parser.add_argument("--data", type=Path, help="the course's data; without it, the pictures that need it are kept")
    options = parser.parse_args()
    for page in options.pages:
        redraw(page, options.data)

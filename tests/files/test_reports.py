"""The HTML page."""

import base64

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from saved_models import DATA, FITS, WIDE

import moindre as md

pytestmark = pytest.mark.filterwarnings("ignore::moindre.FitWarning")


def page_of(result, tmp_path):
    result.report(tmp_path / "page.html")
    return BeautifulSoup((tmp_path / "page.html").read_text("utf-8"), "html.parser")


@pytest.mark.parametrize("name", FITS)
def test_the_page_stands_alone_and_its_call_reproduces_the_fit(name, tmp_path):
    page = page_of(fit := FITS[name](), tmp_path)
    assert [item.text.removeprefix("Caution. ") for item in page.select(".notes li")] == list(fit.notes)
    assert not page.select("script, link, a")
    assert all(base64.b64decode(image["src"].partition(",")[2]).startswith(b"\x89PNG") for image in page.select("img"))
    assert page.select("img") or name == "glmnet-wide"
    scope = {"data": DATA, "x": WIDE, "y": WIDE[:, 0] > 0 if name.endswith("images") else WIDE[:, 0]}
    exec(page.select_one(".call").text, scope)
    assert scope["fit"].summary() == fit.summary()


@pytest.mark.parametrize("fitter", [md.lm, md.gam, md.ppr, md.cv_glmnet, md.neuralnet, md.compare])
def test_text_stays_text(fitter, tmp_path):
    rng, names = np.random.default_rng(0), ["<b>y</b>", r"$\nonsense{x$", "[/red]\x1b[31m"]
    data = pd.DataFrame(rng.standard_normal((40, 3)), columns=names)
    data[names[0]] += 3 * data[names[1]]
    data["{{ 1 + 1 }}"] = ["</td><script>alert(1)</script>", "'\"&amp;"] * 20
    data.iloc[0, 1] = np.nan
    result = fitter("`<b>y</b>` ~ .", data)
    page = page_of(result, tmp_path)
    assert not page.select("script, b")
    assert all(text in page.text for text in ("<b>y</b>", "[/red]\\x1b", "{{ 1 + 1 }}", "39 of 40"))
    assert "\x1b" not in page.text + result.summary()

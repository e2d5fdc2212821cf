"""The printed summaries, line for line against R's."""

import re

import pytest
from inference_cases import fit_of, recorded, table

import moindre as md


def comparable(lines):
    """From the first table on. The count of iterations is our own, and two families are spelled our way."""
    text = "\n".join(line.rstrip() for line in lines)
    text = text[re.search(r"^((Weighted )?Residuals:|Coefficients:|No Coefficients)", text, re.MULTILINE).start() :]
    text = text.replace("for Gamma", "for gamma").replace("inverse.gaussian", "inverse_gaussian")
    return re.sub(r"iterations: \d+", "iterations:", text).strip().splitlines()


@recorded("fit", "summary")
def test_summary(case):
    assert comparable(fit_of(**case["model"]).summary().body.splitlines()) == comparable(case["summary"])


@recorded("saturated")
def test_summary_without_residual_degrees_of_freedom(case):
    with pytest.warns(md.FitWarning, match="the fit is exact"):
        fit = md.lm(case["model"]["formula"], table(case["model"]["data"]))
    assert comparable(fit.summary().body.splitlines()) == comparable(case["summary"])


def test_a_robust_summary_says_so_and_shows_the_robust_errors():
    fit = fit_of("mtcars", "mpg ~ wt")
    lines = fit.summary(vcov="HC3").splitlines()
    row = lines[lines.index("Coefficients, with HC3 standard errors:") + 3].split()
    assert row[:3] == ["wt", f"{fit.coef.wt:.4f}", f"{fit.vcov('HC3').wt.wt ** 0.5:.4f}"]

"""Model matrices against R's, as `recorded/formulas.R` wrote them."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import moindre as md
from moindre.data.collation import collation_key
from moindre.design.layout import Layout
from moindre.design.learning import Inputs, learn_design
from moindre.design.prediction import open_new

RECORDED = Path(__file__).parents[1] / "recorded"
WORDS, *CASES = map(json.loads, (RECORDED / "formulas.jsonl").read_text(encoding="utf-8").splitlines())
TABLE = pd.read_csv(RECORDED / "formulas.csv", parse_dates=["day"])
TABLE["g"] = pd.Categorical(TABLE["g"], ["mid", "unused", "top", "low"])
TABLE["o"] = pd.Categorical(TABLE["o"], ["S", "M", "L", "XL"], ordered=True)
DATA, NEW = TABLE[:60], TABLE[60:]

# Where we depart from R on purpose.
ONLY_R_FITS = {
    *("y ~ bs(k, knots = c(1, 3))", "y ~ bs(k, knots = c(3, 5))", "y ~ ns(k, knots = c(1, 3))", "y ~ bs(k, knots = 7)"),
    *("y ~ bs(pmax(k, 4), 4)", "y ~ cbind(x, g)", "y ~ cbind(g, o)", "y ~ I(x + c(1, 2))", "y ~ x %in% k %% 2"),
    *("y ~ ifelse(l, cbind(x, z), 0)", "y ~ x - offset(z)", "y ~ offset(z):x", "y ~ (x | l)", "y ~ (x + z)^2.5"),
}
ONLY_WE_FIT = {
    *("y ~ poly(m, 2)", "y ~ I(m - mean(m))", "y ~ factor(k > 0)", "y ~ factor(day > 0)", 'y ~ relevel(h, "Yes")'),
    *("y ~ I(o == g)", "y ~ (x + z)^1", "y ~ I(x<-1)", "y ~ I(l && x > 1)"),
}
# We have one numeric type and one missing value, and ifelse() keeps a factor's labels.
FITS_DIFFER = {
    *("y ~ factor(as.integer(k * 1e5))", "y ~ I(x * 100000L)", "y ~ I(log(x) %in% NA)", 'y ~ ifelse(l, g, "other")'),
}
# R takes the new rows' median, and predicts for the excluded levels whose rows it did not fit.
PREDICTIONS_DIFFER = {
    *("y ~ I(x > median(x))", 'y ~ factor(u, c("q", NA), exclude = NULL)', 'y ~ factor(u, exclude = "q")'),
}


def cases(keep):
    return pytest.mark.parametrize("case", list(filter(keep, CASES)), ids=lambda case: case["formula"])


def fit(formula):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", md.FitWarning)
        return md.lm(formula, DATA)


def columns(design, table):
    """The model matrix, and then the offset."""
    block = Layout(design, allow_sparse=False).block(table.whole())
    return np.column_stack([block.dense[:, :-1], *([] if block.offset is None else [block.offset])])


def assert_sums(x, keep, expected):
    weighted = x * (2 + np.sin(np.arange(1, len(x) + 1)))[:, None]
    size = np.abs(weighted[keep]).sum(axis=0)
    assert (np.abs(weighted[keep].sum(axis=0) - expected) <= 1e-10 * size + 1e-13 * (size == 0)).all()


@cases(lambda case: "names" in case and case["formula"] not in ONLY_R_FITS | FITS_DIFFER)
@np.errstate(all="ignore")
def test_columns_are_those_of_r(case):
    model = fit(case["formula"])
    assert list(model.coef.index) == case["names"]
    used = model.augment().index.to_numpy()
    assert len(used) == case["nobs"]
    learning = learn_design(Inputs(case["formula"], DATA), 100)
    design = learning.design
    x = columns(design, learning.source.table)[used]
    assert_sums(x, slice(None), case["sums"])

    # One row, with its categories as plain text, has nothing to learn from.
    single = {name: [DATA[name].iloc[used[-1]]] for name in design.predictor_columns or ["x"]}
    assert_allclose(columns(design, open_new(design, single, None))[0], x[-1], rtol=1e-12, atol=1e-14)

    if "new_sums" in case and case["formula"] not in PREDICTIONS_DIFFER:
        new = columns(design, open_new(design, NEW, None))
        complete = ~np.isnan(new).any(axis=1)
        assert np.flatnonzero(~complete).tolist() == case["new_missing"]
        assert_sums(new, complete, case["new_sums"])


@cases(lambda case: ("refused" in case) != (case["formula"] in ONLY_R_FITS | ONLY_WE_FIT))
def test_refused(case):
    with pytest.raises(md.MoindreError):
        fit(case["formula"])


@cases(lambda case: case["formula"] in ONLY_WE_FIT)
def test_fitted_though_r_refuses(case):
    assert "refused" in case
    assert np.isfinite(fit(case["formula"]).fitted).all()


def test_text_sorts_as_in_an_ordinary_locale():
    assert sorted(sorted(WORDS["sorted"]), key=collation_key) == WORDS["sorted"]

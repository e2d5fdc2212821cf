"""Against mgcv. `gam.R` recorded the answers. Both stop on a flat criterion, which sets the tolerances."""

import json
from pathlib import Path

import numpy as np
import pytest

import moindre as md

RECORDED = Path(__file__).parents[1] / "recorded"
CASES = [json.loads(line) for line in (RECORDED / "gam.jsonl").read_text().splitlines()]
DATA = md.read_table(RECORDED / "data" / "gam.csv")
# Each of these rows has one predictor beyond its range.
NEW = DATA.head(6).copy()
NEW.loc[:1, "a"], NEW.loc[2:3, "b"], NEW.loc[4:, "c"] = [-0.3, 1.4], [1, 20], [-5, 30]


def assert_near(found, wanted, share):
    np.testing.assert_allclose(found, wanted, rtol=0, atol=share * np.abs(wanted).max())


@pytest.mark.filterwarnings("ignore:.*far outside the training range")
@pytest.mark.parametrize("case", CASES, ids=[" ".join(map(str, [c["formula"], *c["options"].values()])) for c in CASES])
def test_fit(case):
    fit, smooths = md.gam(case["formula"], DATA, **case["options"]), np.array(case["smooths"], float)
    assert fit.converged
    assert fit.smooths.index.tolist() == case["labels"]
    np.testing.assert_allclose(fit.smooths[["edf", "ref_df"]], smooths[:, :2], atol=0.01)
    # The p-value of a term that two penalties have removed depends on their ratio, which nothing determines.
    is_there = (smooths[:, 0] > 1e-4) | ("select" not in case["options"])
    np.testing.assert_allclose(fit.smooths.p_value[is_there], smooths[is_there, 3], atol=0.005)
    assert_near(fit.tidy().estimate, case["estimates"], 1e-3)
    assert_near(fit.tidy().std_error, case["errors"], 1e-3)
    predicted, terms = fit.predict(NEW, "link", se=True), fit.predict(NEW[5:], "terms", se=True)
    assert_near(predicted.fit, case["link"], 5e-3)
    assert_near(predicted.se, case["se"], 5e-3)
    assert_near(terms.fit.iloc[0], case["terms"], 5e-3)
    assert_near(terms.se.iloc[0], case["term_errors"], 5e-3)
    # mgcv's inverse Gaussian AIC is not that of a likelihood: see docs/differences.md.
    wanted = case["glance"] | ({"aic": None} if fit.family == "inverse_gaussian" else {})
    for name, value in wanted.items():
        assert value is None or fit.glance()[name] == pytest.approx(value, rel=1e-3), name
    if len(case["sp"]) == len(fit.sp):
        is_determined = np.array(case["sp"]) < 500
        np.testing.assert_allclose(fit.sp[is_determined], np.array(case["sp"])[is_determined], rtol=0.05)

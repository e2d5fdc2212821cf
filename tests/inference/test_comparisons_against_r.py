"""anova, drop1 and step, against R's."""

import re

import numpy as np
from inference_cases import assert_close, fit_of, recorded

import moindre as md

COLUMNS = {
    **dict.fromkeys(("Res.Df", "Resid. Df"), "df_residual"),
    **dict.fromkeys(("Sum Sq", "Sum of Sq"), "sum_sq"),
    **dict.fromkeys(("F", "F value", "LRT", "scaled dev."), "statistic"),
    **dict.fromkeys(("Pr(>F)", "Pr(>Chi)"), "p_value"),
    **{"Df": "df", "Mean Sq": "mean_sq", "RSS": "rss", "AIC": "aic"},
    **{"Deviance": "deviance", "Resid. Dev": "resid_deviance"},
}


def assert_table(ours, theirs):
    for name, values in theirs.items():
        if name == "rows":
            continue
        found, values = ours[COLUMNS[name]], np.array(values, dtype=float)
        if COLUMNS[name] == "p_value":
            found, values = np.log(found + 1e-300), np.log(values + 1e-300)
        assert_close(found, values, atol=1e-9)


@recorded("fit", where=lambda case: case["anova"])
def test_sequential_anova(case):
    found = md.anova(fit_of(**case["model"]))
    assert list(found.index) == case["anova"]["rows"]
    assert_table(found, case["anova"])


@recorded("nested")
def test_nested_anova(case):
    assert_table(md.anova(*(fit_of(**model) for model in case["models"]), test=case["test"]), case["table"])


@recorded("fit", where=lambda case: all(case["drop1"].values()))
def test_drop1(case):
    for test, expected in case["drop1"].items():
        found = md.drop1(fit_of(**case["model"]), test=test)
        assert list(found.index) == expected["rows"]
        assert_table(found, expected)


def unordered(label):
    """R spells an interaction in the order that its variables entered the model."""
    return label[:2] * label.startswith(("+ ", "- ")), frozenset(label.removeprefix("+ ").removeprefix("- ").split(":"))


@recorded("step")
def test_step(case):
    fit = fit_of(**case["model"])
    scope = case["scope"] and fit_of(**case["model"] | {"formula": case["scope"]})
    chosen = md.step(fit, scope, direction=case["direction"], keep=case["keep"], k=case["k"])
    path = re.findall(r"([-+] .+?) \((-?\d+\.\d\d)\)", chosen.notes[0])
    if len(path) > 1 and float(path[-1][1]) > float(path[-2][1]):
        path.pop()  # R makes a last move that turns out to raise the AIC, but does not list it
    assert [unordered(move) for move, _ in path] == [unordered(move) for move in case["moves"]]
    assert_close([aic for _, aic in path], case["aic"], rtol=0, atol=0.005)
    assert list(chosen.coef.index) == case["terms"]
    assert_close(chosen.coef, case["estimate"])
    assert_close(chosen.glance().deviance, case["deviance"])

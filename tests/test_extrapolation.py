"""ppr's predictions stay near the response's range, and flexible models warn of rows that would lie far outside it."""

import warnings

import numpy as np
import pandas as pd
import pytest

import moindre as md
from moindre.core.summaries import Extent
from moindre.models.extrapolation import extrapolation_notes, response_range

FAR = "predicted far outside the training range"


def stones(n_rows, seed):
    """Three measures of nearly one size, so that a mistake in one of them lies far from every other row."""
    rng = np.random.default_rng(seed)
    size = rng.lognormal(1.7, 0.2, n_rows)
    data = pd.DataFrame(size[:, None] + rng.normal(0, 0.03, (n_rows, 3)), columns=list("abc"))
    return data.assign(price=size**5 * rng.lognormal(0, 0.1, n_rows), weight=size**3 + rng.normal(0, 5, n_rows))


def mistyped(data):
    """Copies of one row, each with one value wrong by some factor."""
    row = data.iloc[[0]]
    return pd.concat([row.assign(**{name: row[name] * factor}) for name in "abc" for factor in np.geomspace(0.1, 99)])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("smoother", ["spline", "supsmu"])
@pytest.mark.parametrize("responses", [["price"], ["price", "weight"]])
def test_ppr_stays_near_the_range_of_each_response(responses, smoother, seed):
    data = stones(1500, seed)
    data.loc[1, "b"] *= 10
    fit = md.ppr(data[list("abc")], data[responses], 4, smoother=smoother)
    with warnings.catch_warnings(action="ignore", category=md.FitWarning):
        predicted = fit.predict(pd.concat([mistyped(data), data * 1e6, -data])).reshape(-1, len(responses))
    low, high = data[responses].min().to_numpy(), data[responses].max().to_numpy()
    shares = (predicted - low) / (high - low)
    assert -0.101 < shares.min() < shares.max() < 1.101
    np.testing.assert_allclose(fit.predict(data), fit.fitted, rtol=1e-9, atol=1e-6)


def test_ppr_says_which_rows_it_held_back_and_so_does_its_file(tmp_path):
    x = np.append(np.linspace(0, 1, 300), 300)
    fit = md.ppr("y ~ x", {"x": x, "y": np.append(x[:-1] ** 4, 0)}, 1)
    assert fit.ridge_functions().y.abs().max() < 1.1
    fit.save(tmp_path / "model")
    for each in (fit, md.load(tmp_path / "model")):
        with pytest.warns(md.FitWarning, match=f"2 rows would be {FAR} of y .* position 1,"):
            assert each.predict({"x": [0.5, 20, np.nan, 30]})[[1, 3]].max() < 1.11


def test_an_offset_may_carry_a_prediction_anywhere():
    data = stones(300, 0).assign(base=0.0)
    fit = md.ppr("price ~ a + b + offset(base)", data)
    np.testing.assert_allclose(fit.predict(data.assign(base=1e9)), fit.fitted + 1e9)


def test_a_net_warns_of_far_rows_only(tmp_path):
    data = stones(300, 0)
    fit = md.neuralnet("price ~ a", data, 4, activation="relu", l2=1e-4)
    fit.save(tmp_path / "model")
    for each in (fit, md.load(tmp_path / "model")):
        assert np.isfinite(each.predict(stones(100, 1))).all()
        with pytest.warns(md.FitWarning, match=f"1 row is {FAR} of price"):
            each.predict({"a": [5, 500]})


def test_a_single_linear_neuron_extrapolates_as_lm_does():
    data, far = stones(50, 0), {"a": [500]}
    line = md.neuralnet("price ~ a", data, 0)
    np.testing.assert_allclose(line.predict(far), md.lm("price ~ a", data).predict(far), rtol=1e-6)


def test_the_range_ignores_rows_of_no_weight_and_may_be_unknown():
    seen = response_range(np.array([1.0, 3, 99]), np.array([1, 1, 0]))
    assert seen == Extent(1, 3)
    assert not extrapolation_notes(np.array([0.1, 3.9, np.nan]), seen, "y")
    assert "2 rows are" in extrapolation_notes(np.array([-1, 2, np.inf]), seen, "y")[0]
    assert not extrapolation_notes(np.array([1e9]), None, "y")

"""Against NIST's certified values, exact rational arithmetic, and changes of units."""

import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import moindre as md

pytestmark = pytest.mark.filterwarnings("ignore:Nearly collinear")
QUINTIC = "y ~ poly(x1, 5, raw = TRUE)"
NIST = {
    "Norris": ("y ~ x1", 11.8),
    "Pontius": ("y ~ x1 + I(x1^2)", 11.5),
    "NoInt1": ("y ~ 0 + x1", 14),
    "NoInt2": ("y ~ 0 + x1", 14),
    "Longley": ("y ~ .", 12.4),
    "Wampler1": (QUINTIC, 8.8),
    "Wampler2": (QUINTIC, 12.5),
    "Wampler3": (QUINTIC, 9),
    "Wampler4": (QUINTIC, 7.6),
    "Wampler5": (QUINTIC, 5.6),
    "Filip": ("y ~ poly(x1, 10, raw = TRUE)", 7),
}


def read_nist(path):
    lines = path.read_text().splitlines()
    certified = [line.split()[1:] for line in lines[:60] if re.match(r"\s+B\d+\s", line)]
    rows = np.loadtxt(lines[60:])
    return pd.DataFrame(rows, columns=["y", *(f"x{j}" for j in range(1, rows.shape[1]))]), np.array(certified, float).T


def digits(found, truth):
    return -np.log10(max(np.abs(np.asarray(found) / truth - 1).max(), 1e-16))


@pytest.mark.parametrize("chunk", [5, 10_000])
@pytest.mark.parametrize("name", NIST)
def test_nist_certified_values(outside_data, chunk_rows, name, chunk):
    chunk_rows(chunk)
    formula, floor = NIST[name]
    data, (coef, errors) = read_nist(outside_data / "nist" / f"{name}.dat")
    fit = md.lm(formula, data)
    assert digits(fit.coef, coef) >= floor
    if errors.all():
        assert digits(fit.tidy().std_error, errors) >= min(floor, 10) - 1


def exact_least_squares(x, y):
    rows = np.array([[Fraction(value) for value in row] for row in np.column_stack([x, y])])
    system = rows[:, :-1].T @ rows
    for i in range(len(system)):
        system[i] /= system[i, i]
        for k in set(range(len(system))) - {i}:
            system[k] -= system[k, i] * system[i]
    return system[:, -1].astype(float)


@pytest.mark.parametrize("log_condition", [1, 3, 5, 7, 9])
@pytest.mark.parametrize("seed", range(4))
def test_error_is_within_the_bound_for_qr(seed, log_condition):
    rng = np.random.default_rng(seed)
    left, right = np.linalg.qr(rng.standard_normal((60, 6))).Q, np.linalg.qr(rng.standard_normal((6, 6))).Q
    x = left * np.logspace(0, -log_condition, 6) @ right
    y = x @ np.ones(6) + 10.0**-log_condition * rng.standard_normal(60)
    truth = exact_least_squares(np.column_stack([np.ones(60), x]), y)
    error = np.abs(md.lm(x, y).coef - truth).max() / np.abs(truth).max()
    assert error < 1e-14 * 10**log_condition


@pytest.mark.parametrize("fitter", [md.lm, md.glm])
@pytest.mark.parametrize("unit", [1e-200, 1e-150, 1e-7, 1e7, 1e150, 1e200])
def test_units_of_a_predictor(base, fitter, unit):
    plain, scaled = fitter("y ~ x + z", base), fitter("y ~ x + z", base.assign(x=base.x * unit))
    np.testing.assert_allclose(scaled.coef * [1, unit, 1], plain.coef, rtol=1e-12)
    np.testing.assert_allclose(scaled.tidy().statistic, plain.tidy().statistic, rtol=1e-12)
    assert not scaled.notes


@pytest.mark.parametrize(("family", "link"), [("gaussian", "log"), ("gamma", None), ("inverse_gaussian", "log")])
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_units_of_a_generalised_response(base, family, link, unit):
    fits = [md.glm("y ~ x + z", base.assign(y=(base.y + 20) * each), family, link) for each in (1, unit)]
    np.testing.assert_allclose(fits[1].fitted / unit, fits[0].fitted, rtol=1e-7)
    np.testing.assert_allclose(fits[1].tidy().statistic[1:], fits[0].tidy().statistic[1:], rtol=1e-6)


@pytest.mark.parametrize("unit", [1e-200, 1e-150, 1e150, 1e200])
def test_units_of_a_linear_response(base, unit):
    plain, scaled = md.lm("y ~ x + z", base), md.lm("y ~ x + z", base.assign(y=base.y * unit))
    np.testing.assert_allclose(scaled.coef / unit, plain.coef, rtol=1e-12)
    np.testing.assert_allclose(scaled.tidy().p_value, plain.tidy().p_value, rtol=1e-9)
    assert scaled.glance().r_squared == pytest.approx(plain.glance().r_squared, rel=1e-12)


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ 0 + g + x + z", "y ~ x * g + z", "y ~ poly(x, 2) + z"])
@pytest.mark.parametrize("fitter", [md.lm, md.glm])
@pytest.mark.parametrize("origin", [1e4, 1e9])
def test_origin_of_a_predictor(base, fitter, formula, origin):
    moved = base.assign(x=base.x + origin, g=list("ab") * 25)
    plain, fit = fitter(formula, moved.assign(x=moved.x - origin)), fitter(formula, moved)
    assert fit.coef.notna().all()
    np.testing.assert_allclose(fit.fitted, plain.fitted, atol=origin * 1e-14)
    assert fit.coef["z"] == pytest.approx(plain.coef["z"], rel=origin * 1e-15)


def test_integer_squares_do_not_overflow():
    x = np.linspace(1e6, 5e9, 50).astype(np.int64)
    y = 3 + 2e-18 * x.astype(float) ** 2
    for formula in ("y ~ I(x^2)", "y ~ I(x * x)"):
        np.testing.assert_allclose(md.lm(formula, {"x": x, "y": y}).coef, [3, 2e-18], rtol=1e-12)

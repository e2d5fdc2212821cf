"""`gam` on ordered, skewed and separated data, and what its model files hold."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import special

import moindre as md
from moindre.design.smooths import other_knots
from moindre.solvers import smoothness, smoothness_scan
from moindre.solvers.scale_profiles import NormalProfile


@pytest.fixture
def grouped():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.random(600), "z": rng.random(600), "g": rng.choice(list("bcd"), 600)})
    return data.assign(y=1.0 * (rng.random(600) < special.expit(np.sin(6 * data.x) - 1)))


@pytest.mark.parametrize("method", smoothness.METHODS)
@pytest.mark.parametrize("knows_scale", [True, False])
def test_a_scan_is_the_criterion_along_its_line(method, knows_scale):
    rng = np.random.default_rng(1)
    x, y = rng.standard_normal((60, 9)), rng.standard_normal(60)
    penalties = np.exp(3 * rng.standard_normal((2, 9))) * [np.arange(9) > 1, np.arange(9) > 5]
    model = smoothness.Model(x.T @ x, x.T @ y, y @ y)
    criterion = smoothness.Criterion(method, penalties, 60, 1.3, None if knows_scale else NormalProfile(57, 1.3).at)
    point = smoothness.evaluate(criterion, model, np.array([14.0, -3.0]))
    scaled = penalties * np.exp(point.rho)[:, None]
    root = smoothness.inverse_root(model.gram, scaled.sum(axis=0))[0]
    scan = smoothness_scan._Scan(criterion, model, point, root, scaled.sum(axis=0))
    for line in ([1, 0], [0, 1], [1, 1]):
        part = line @ scaled
        steps, changes = scan.along(part, np.flatnonzero(part), -25, 25)
        values = [smoothness.evaluate(criterion, model, point.rho + step * np.array(line)).value for step in steps]
        np.testing.assert_allclose(changes, np.array(values) - point.value, atol=1e-4)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("method", ["GCV.Cp", "REML"])
def test_no_smoothing_parameter_is_much_better_on_a_skewed_predictor(family, method):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        z = rng.normal(size=800)
        signal = np.sin(6 * special.ndtr(z))
        data = {"x": np.exp(2.5 * z), "y": rng.normal(signal) if family == "gaussian" else rng.poisson(np.exp(signal))}
        scores = [
            md.gam('y ~ s(x, bs = "cr", k = 4)', data, family, method=method, sp=sp).glance().score
            for sp in [None, *10.0 ** np.arange(-10, 8)]
        ]
        assert scores[0] <= min(scores) + 3e-3 * (1 if method == "GCV.Cp" else 400)


@pytest.mark.parametrize("sides", [(1_999, 10), (10, 1_999), (2_000, 3)])
def test_a_surface_on_a_grid(sides):
    x, z = (each.ravel() for each in np.meshgrid(*(np.linspace(0, 1, side) for side in sides), indexing="ij"))
    y = np.sin(3 * x) * np.cos(3 * z) + np.random.default_rng(0).normal(0, 0.05, len(x))
    assert md.gam("y ~ s(x, z)", {"x": x, "z": z, "y": y}).glance().scale == pytest.approx(0.05**2, rel=0.1)


@pytest.mark.parametrize("terms", ["s(month)", "s(month, z)", 's(z) + s(g, month, bs = "re")'])
def test_the_order_of_the_rows_changes_nothing(terms):
    rng, row = np.random.default_rng(0), np.arange(12_000)
    data = pd.DataFrame({"month": row % 12 + 1.0, "z": 12 * rng.random(12_000), "g": row // 2_000})
    data = data.assign(
        y=np.sin(data.month / 2) + data.g * data.month / 50 + rng.normal(size=12_000), g=data.g.astype("category")
    )
    periodic, shuffled = (md.gam(f"y ~ {terms}", each) for each in (data, data.sample(frac=1, random_state=0)))
    np.testing.assert_allclose(periodic.predict(data[:50]), shuffled.predict(data[:50]), atol=1e-5)
    np.testing.assert_allclose(periodic.sp[periodic.sp < 1e4], shuffled.sp[periodic.sp < 1e4], rtol=1e-3)


def test_complete_separation_leaves_nothing_to_test(grouped):
    with pytest.warns(md.FitWarning, match="Separation: s.x. can predict 600 rows"):
        fit = md.gam("(x > 0.5) ~ s(x) + z", grouped, "binomial", method="REML")
    assert not fit.converged
    assert fit.smooths.p_value.isna().all()
    assert fit.tidy().p_value.isna().all()


@pytest.mark.parametrize(("family", "link"), [("binomial", "logit"), ("binomial", "probit"), ("poisson", "log")])
@pytest.mark.parametrize("level", ["a", "e"], ids=["reference", "other"])
def test_a_separated_level_leaves_the_rest_their_tests(grouped, family, link, level):
    rest = md.gam("y ~ s(x) + z + g", grouped, family, link, method="REML")
    data = pd.concat([grouped, grouped[:3].assign(g=level, y=0.0)])
    with pytest.warns(md.FitWarning, match="Separation: g can predict 3 rows"):
        fit = md.gam("y ~ s(x) + z + g", data, family, link, method="REML")
    assert fit.converged
    np.testing.assert_allclose(fit.predict(grouped, se=True), rest.predict(grouped, se=True), rtol=2e-3)
    np.testing.assert_allclose(fit.smooths.iloc[:, :3], rest.smooths.iloc[:, :3], rtol=2e-3)
    tested = fit.tidy().dropna()
    assert tested.term.tolist() == (["z"] if level == "a" else ["(Intercept)", "z", "gc", "gd"])
    assert tested.set_index("term").p_value["z"] == pytest.approx(rest.tidy().p_value[1], rel=2e-3)
    assert (fit.predict(data[-3:]) < 1e-6).all()
    assert not md.gam('y ~ s(x) + z + s(g, bs = "re")', data, family, link, method="REML").notes


@pytest.mark.parametrize("method", smoothness.METHODS)
def test_only_the_smooth_of_a_level_without_events_is_untested(grouped, method):
    data = grouped.assign(y=grouped.y * (grouped.g != "b"))
    with pytest.warns(md.FitWarning, match=r"Separation.* s\(x\):gb"):
        fit = md.gam("y ~ g + s(x, by = g, k = 5)", data, "binomial", method=method)
    assert fit.converged
    assert fit.smooths.p_value.isna().tolist() == [True, False, False]


def test_too_few_events_for_the_default_method_is_a_warning(grouped):
    with pytest.warns(md.FitWarning, match="rarer class has .*REML"):
        md.gam("y ~ s(x) + s(z)", grouped[:45], "binomial")
    assert not md.gam("y ~ s(x) + s(z)", grouped[:45], "binomial", method="REML").notes


def test_numbered_groups_are_not_taken_for_a_slope(grouped):
    data = grouped.assign(subject=np.arange(600) % 20)
    with pytest.raises(md.DataError, match=r"factor\(subject\).* I\(subject\)"):
        md.gam('z ~ s(subject, bs = "re")', data)
    assert len(md.gam('z ~ s(factor(subject), bs = "re")', data).coef) == 21
    assert len(md.gam('z ~ s(I(subject), bs = "re")', data).coef) == 2


def test_an_empty_cell_is_not_predicted_in_silence(grouped):
    data = grouped.assign(h=np.where((grouped.z > 0.5) & (grouped.g != "b"), "v", "u"))
    fit = md.gam("y ~ g * h + s(x)", data)
    fit.predict(data)
    with pytest.warns(md.FitWarning, match="do not determine the predictions for 1 row"):
        fit.predict({"g": "b", "h": "v", "x": 0.5})


def test_wild_predictions_are_pointed_out_but_not_a_long_exposure(grouped, tmp_path):
    data = grouped.assign(y=np.random.default_rng(0).poisson(np.exp(2 * grouped.x)), years=1.0)
    md.gam("y ~ s(x) + offset(log(years))", data, "poisson").save(tmp_path / "model")
    fit = md.load(tmp_path / "model")
    assert fit.predict({"x": 0.5, "years": 1000})[0] > 1000
    with pytest.warns(md.FitWarning, match="1 row is predicted far outside"):
        fit.predict({"x": [0.5, 5.0], "years": 1})


def array_lengths(path):
    with zipfile.ZipFile(path) as archive:
        arrays = [np.load(archive.open(name)) for name in archive.namelist() if name.endswith(".npy")]
    return {length for array in arrays for length in array.shape}


@pytest.mark.parametrize(
    "terms", ["s(income)", "s(x, income)", "s(x, m = 3)", 'te(x, income, bs = "tp")', "s(x, by = g)"]
)
def test_a_thin_plate_smooth_is_saved_without_its_rows(grouped, terms, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    data = grouped.assign(income=np.exp(10 + special.ndtri(grouped.z) / 2))[:200]
    data["y"] = np.sin(3 * data.x) + np.log(data.income) + rng.normal(size=200)
    fit = md.gam(f"y ~ {terms}", data)
    fit.save(tmp_path / "model")
    assert not array_lengths(tmp_path / "model") & set(range(199, 205))
    np.testing.assert_array_equal(md.load(tmp_path / "model").predict(data), fit.predict(data))
    monkeypatch.setattr(other_knots, "_KNOTS_PER_FUNCTION", {})
    between = data.assign(x=data.x[::-1].to_numpy())
    for rows in (data, between):
        exact = md.gam(f"y ~ {terms}", data).predict(rows, se=True)
        assert (np.abs(fit.predict(rows) - exact.fit) / exact.se).max() < 0.01


def test_a_smooth_that_needs_its_rows_is_saved_only_on_request(grouped, tmp_path):
    fit = md.gam("y ~ s(x, z, I(x * z), k = 20)", grouped)
    with pytest.raises(md.FitError, match="keep_values=True"):
        fit.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    fit.save(tmp_path / "model", keep_values=True)
    np.testing.assert_array_equal(md.load(tmp_path / "model").predict(grouped), fit.predict(grouped))


def test_the_likelihood_score_is_printed(grouped):
    fit = md.gam("y ~ s(x)", grouped, "binomial", method="REML")
    assert f"-REML = {fit.glance().score:6.5g}" in fit.summary()

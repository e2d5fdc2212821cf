"""Worked examples, hard inputs, and what a penalised fit offers."""

import io
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import moindre as md
from moindre.core import progress
from moindre.solvers.penalised import newton, small

TWO_ROWS = {"x1": [1.01, 1], "x2": [1, 1.01], "y": [0, 1]}


@pytest.fixture(params=["tall", "wide", "wide frame", "sparse"])
def xy(request, base):
    """A function from a change of the first column to (x, y), stored in each way."""
    extra = np.random.default_rng(0).standard_normal((50, 3 if request.param == "tall" else 320))
    store = {
        "wide frame": lambda x: pd.DataFrame(x).rename(columns=lambda at: f"V{at + 1}"),
        "sparse": sparse.csr_matrix,
    }

    def make(change=lambda column: column):
        return store.get(request.param, np.asarray)(
            np.column_stack([change(base.x.to_numpy()), base.z, extra])
        ), base.y.to_numpy()

    return make


def at_row(row, value):
    return lambda column: np.where(np.arange(len(column)) == row, value, column)


def test_two_rows():
    np.testing.assert_allclose(
        md.glmnet("y ~ .", TWO_ROWS, alpha=0, lambda_=10).coef_at(10), [0.5, -4.545455, 4.545455], atol=5e-7
    )
    np.testing.assert_allclose(md.glmnet("y ~ .", TWO_ROWS, lambda_=1).coef_at(1), [0.5, 0, 0])


def test_communities_and_crime(outside_data):
    data = pd.read_csv(outside_data / "communities.data", header=None, na_values="?").drop(columns=3).dropna()
    x, y = data.iloc[:, :-1], data.iloc[:, -1]
    path = md.glmnet(x, y)
    assert path.lambdas[[0, 77]] == pytest.approx([0.23332201, 0.006492324], abs=5e-9)
    assert path.df[77] == 27
    fitted = path.fitted[:, 77]
    assert fitted.var() / (fitted.var() + np.mean((y - fitted) ** 2)) == pytest.approx(0.8676, abs=5e-5)
    fit = md.cv_glmnet(x, y, foldid=np.arange(123) % 10 + 1, thresh=1e-14)
    assert [fit.lambda_min, fit.lambda_1se, fit.cvm.min()] == pytest.approx(
        [0.008192383, 0.025018354, 0.0151427], rel=4e-6
    )
    assert [np.count_nonzero(fit.coef_at(s)[1:]) for s in ("lambda_min", "lambda_1se")] == [20, 13]
    assert f"{1 - fit.cvm.min() / y.var(ddof=0):.4f}" in fit.summary().partition("cross-validated")[2]


@pytest.mark.parametrize("fitter", [md.glmnet, md.cv_glmnet])
def test_bad_values(xy, fitter):
    x, y = xy()
    with pytest.raises(md.DataError, match="V1 is infinite in row 7"):
        fitter(*xy(at_row(7, np.inf)))
    with pytest.raises(md.DataError, match="V1 is missing in every row"):
        fitter(*xy(lambda column: column * np.nan))
    with pytest.raises(md.DataError, match="negative in row 3"):
        fitter(x, y, weights=at_row(3, -1)(np.ones(50)))
    with pytest.raises(md.DataError, match="response y is constant"):
        fitter(x, np.full(50, 0.1))
    with pytest.raises(md.DataError, match="single class"):
        fitter(x, np.ones(50), "binomial")
    with pytest.raises(md.DataError, match="single class"):
        fitter(x, np.ones(50), "multinomial")
    with pytest.raises(md.DataError, match="y has 49 values"):
        fitter(x, y[1:])
    with pytest.raises(md.DataError, match="too few rows"):
        fitter(x[:1], y[:1])


def test_missing_cell(xy):
    x, y = xy(at_row(7, np.nan))
    keep = np.arange(50) != 7
    fit, clean = md.cv_glmnet(x, y), md.cv_glmnet(x[keep], y[keep])
    assert "Dropped 1 of 50 rows; missing values: V1 (1)." in fit.notes
    np.testing.assert_allclose(fit.cvm, clean.cvm)
    np.testing.assert_allclose(fit.fitted, clean.fitted)
    np.testing.assert_array_equal(np.isnan(fit.predict(x)), ~keep)
    assert 7 not in fit.augment().index


@pytest.mark.parametrize(("unit", "origin"), [(1e-150, 0), (1e150, 0), (1, 1e9)])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_units_and_origin_of_a_column(xy, unit, origin, family):
    (x, y), (moved, _) = xy(), xy(lambda column: column * unit + origin)
    plain, fit = (
        md.glmnet(each, y if family == "gaussian" else y > 1, family, lambda_=0.05, alpha=0.8) for each in (x, moved)
    )
    assert fit.coef_at()["V1"] * unit == pytest.approx(plain.coef_at()["V1"], rel=1e-4)
    np.testing.assert_allclose(fit.predict(moved), plain.fitted, atol=1e-4)


@pytest.mark.parametrize(("unit", "origin"), [(1e-150, 0), (1e150, 0), (1, 1e9)])
def test_units_and_origin_of_the_response(xy, unit, origin):
    x, y = xy()
    plain, fit = md.cv_glmnet(x, y, alpha=0.5), md.cv_glmnet(x, y * unit + origin, alpha=0.5)
    np.testing.assert_allclose(fit.coef_at()[1:] / unit, plain.coef_at()[1:], atol=1e-5)
    np.testing.assert_allclose(fit.cvm / unit / unit, plain.cvm, rtol=1e-4)


def test_constant_column(xy):
    fit = md.glmnet(*xy(lambda column: np.full(50, 0.1)))
    assert not fit.coef.loc["V1"].any()
    assert fit.notes == ("V1 is constant, and left at zero.",)


def test_column_that_is_constant_without_one_fold(xy):
    x, y = xy(lambda column: at_row(0, 5.0)(column * 0 + 0.1))
    folds = np.arange(50) % 5
    fit = md.cv_glmnet(x, y, foldid=folds, lambda_=[0.5, 0.05], alpha=0.5, thresh=1e-14)
    alone = md.glmnet(x[folds != 0], y[folds != 0], lambda_=0.05, alpha=0.5, thresh=1e-14)
    np.testing.assert_allclose(fit.out_of_fold(0.05)[folds == 0], alone.predict(x[folds == 0]), atol=1e-5)


def test_new_rows_are_checked(xy):
    x, y = xy()
    fit = md.cv_glmnet(x, y)
    frame = pd.DataFrame(x.toarray() if sparse.issparse(x) else x).set_axis(fit.coef.index[1:], axis=1)
    for new in (x, frame.iloc[:, ::-1], frame.to_numpy(), sparse.csc_array(frame.to_numpy())):
        np.testing.assert_allclose(fit.predict(new), fit.fitted)
    with pytest.raises(md.DataError, match="but this x has 2"):
        fit.predict(np.ones((4, 2)))
    with pytest.raises(md.DataError, match="V1 is infinite in row 2"):
        fit.predict(xy(at_row(2, np.inf))[0])


@pytest.mark.parametrize("measure", ["mse", "mae"])
@pytest.mark.parametrize("rows", [11, 1000])
def test_cvm_is_the_error_of_the_out_of_fold_predictions(xy, chunk_rows, measure, rows):
    chunk_rows(rows)
    x, y = xy()
    weights = np.arange(50) % 3
    fit = md.cv_glmnet(x, y, measure=measure, weights=weights, nfolds=4, nlambda=10)
    errors = np.abs(y[:, None] - fit.out_of_fold(fit.lambdas)) ** (2 if measure == "mse" else 1)
    np.testing.assert_allclose(fit.cvm, np.average(errors, axis=0, weights=weights))


def test_folds_are_seeded_and_stratified(base):
    data = base.assign(y=np.where(base.y.rank() <= 5, "rare", "common"))
    fits = [md.cv_glmnet("y ~ .", data, "binomial", nfolds=5, seed=seed, lambda_min_ratio=0.1) for seed in (1, 1, 2)]
    assert sorted(fits[0].foldid[data.y == "rare"]) == [1, 2, 3, 4, 5]
    assert np.bincount(fits[0].foldid)[1:].tolist() == [10] * 5
    assert fits[0].foldid.tolist() == fits[1].foldid.tolist() != fits[2].foldid.tolist()


def test_fold_column_is_no_predictor(base):
    fit = md.cv_glmnet("y ~ .", base.assign(site=list("abcde") * 10), foldid="site")
    assert fit.coef.index.tolist() == ["(Intercept)", "x", "z"]
    assert fit.foldid[:6].tolist() == [1, 2, 3, 4, 5, 1]


def test_classes_too_small(base):
    def positives(count):
        return base.assign(y=(np.arange(50) < count).astype(int))

    with pytest.raises(md.DataError, match="too small for the folds: 1 has 2 and 0 has 48"):
        md.cv_glmnet("y ~ .", positives(2), "binomial")
    with pytest.raises(md.DataError, match="two rows, but 1 has 1 and 0 has 49"):
        md.glmnet("y ~ .", positives(1), "binomial")
    with pytest.raises(md.DataError, match="AUC needs both classes in each of the 10 folds"):
        md.cv_glmnet("y ~ .", positives(6), "binomial", measure="auc")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 2}, "alpha must be"),
        ({"family": "gamma"}, "family cannot be"),
        ({"lambda_": -1}, "zero or more"),
        ({"lambda_": "min"}, "must be a number"),
        ({"penalty_factor": [1, 2, 3]}, "3 values, but there are 2"),
        ({"penalty_factor": {"xx": 0}}, "Did you mean 'x'"),
        ({"penalty_factor": 0}, "not zero for every"),
        ({"lower_limits": 1}, "zero or less"),
        ({"measure": "auc"}, "measure of a gaussian model"),
        ({"nfolds": 1}, "at least 2"),
        ({"nfolds": 51}, "too few rows"),
        ({"foldid": np.ones(50)}, "at least 2 different"),
        ({"foldid": [1, 2]}, "foldid has 2 values"),
    ],
)
def test_bad_options(base, options, message):
    with pytest.raises(md.MoindreError, match=message):
        md.cv_glmnet("y ~ .", base, **options)


def test_any_s(base):
    fit = md.glmnet("y ~ .", base, lambda_=[1.0, 0.2], alpha=0.5)
    np.testing.assert_allclose(fit.coef_at(0.8), fit.coef @ [0.75, 0.25])
    np.testing.assert_allclose(fit.coef_at(0), md.lm("y ~ .", base).coef)
    np.testing.assert_allclose(fit.coef_at(99), [base.y.mean(), 0, 0])
    np.testing.assert_allclose(fit.coef_at(0.8, exact=True), md.glmnet("y ~ .", base, lambda_=0.8, alpha=0.5).coef_at())
    assert fit.predict(base).shape == fit.residuals.shape == (50, 2)


@pytest.mark.parametrize("labels", [("no", "yes"), (-1, 1), (False, True)])
def test_two_classes_under_any_labels(base, labels):
    fit = md.glmnet(base[["x", "z"]], np.array(labels)[(base.y > 1).astype(int)], "binomial", lambda_=0.1)
    assert fit.predict({"x": [-9, 9], "z": [0, 0]}, type="class").tolist() == list(labels)


def test_multinomial_fit():
    iris = md.datasets.load("iris")
    fit = md.cv_glmnet("Species ~ .", iris, "multinomial", measure="class")
    assert fit.coef_at().columns.tolist() == fit.classes == ["setosa", "versicolor", "virginica"]
    np.testing.assert_allclose(fit.predict(iris).sum(axis=1), 1)
    assert np.mean(fit.out_of_fold("lambda_min", "class") != iris.Species) == pytest.approx(fit.cvm.min())
    np.testing.assert_allclose(-2 * np.log(fit.augment().fitted).sum(), fit.glance().deviance, rtol=1e-4)
    assert len(fit.tidy()) == 15


def test_failure_to_converge_is_reported(base, monkeypatch):
    monkeypatch.setattr(newton, "_MAX_ITERATIONS", 1)
    monkeypatch.setattr(small, "_MOST_ROWS", 0)
    with pytest.warns(md.FitWarning, match=r"did not converge at 1 lambda \(0.001\)"):
        fit = md.glmnet("(y > 1) ~ x", base, "binomial", lambda_=[9, 1e-3], thresh=1e-14)
    assert fit.converged.tolist() == [True, False]


def test_changed_wide_matrix_is_refused():
    rng = np.random.default_rng(1)
    x, y = rng.standard_normal((100, 5000)), rng.standard_normal(100)
    fit = md.glmnet(x, y, nlambda=5)
    x[5, 77] += 1
    for ask in (lambda: fit.fitted, lambda: fit.coef_at(0)):
        with pytest.raises(md.FitError, match="have changed"):
            ask()


def test_pickle_and_threads(xy):
    x, y = xy()
    with ThreadPoolExecutor(3) as pool:
        fits = list(pool.map(lambda _: md.cv_glmnet(x, y), range(3)))
    assert {pickle.loads(pickle.dumps(fit)).summary() for fit in fits} == {fits[0].summary()}


def test_progress_shows_on_a_terminal_and_stops_workers(base, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", -1)
    md.cv_glmnet("y ~ .", base)
    assert "cv_glmnet:" in terminal.getvalue()
    with progress.Progress("left", 1) as left:
        pass
    with pytest.raises(InterruptedError):
        left.advance(0.1)


def test_plots(base):
    fit = md.cv_glmnet("y ~ .", base.rename(columns={"x": "$x$"}))
    curve, paths = fit.plot(), fit.plot_path()
    np.testing.assert_allclose(curve.axes[0].lines[0].get_ydata(), fit.cvm)
    np.testing.assert_allclose(paths.axes[0].lines[0].get_ydata(), fit.coef.iloc[1])
    assert {text.get_text() for text in paths.axes[0].texts} == {r"`\$x\$`", "z"}
    assert paths._repr_png_().startswith(b"\x89PNG")


def test_one_row_of_a_frame_and_masked_cells(xy):
    x, y = xy()
    fit = md.cv_glmnet(x, y)
    frame = pd.DataFrame(x.toarray() if sparse.issparse(x) else x).set_axis(fit.coef.index[1:], axis=1)
    assert fit.predict(frame.iloc[3, ::-1]) == pytest.approx(fit.fitted[3])
    assert np.isnan(fit.predict(np.ma.masked_greater(frame[:2].to_numpy(), -9))).all()


def test_one_wild_value_does_not_spoil_its_fold(xy):
    (x, y), folds = xy(at_row(0, 999_999_999)), np.arange(50) % 3
    fit = md.cv_glmnet(x, y, foldid=folds, lambda_=[0.5, 0.1], thresh=1e-14)
    alone = md.glmnet(x[folds > 0], y[folds > 0], lambda_=0.1, thresh=1e-14)
    np.testing.assert_allclose(fit.out_of_fold(0.1)[3::3], alone.predict(x[folds == 0])[1:], atol=1e-5)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("offset", [-40, 40])
def test_a_constant_offset_only_moves_the_intercept(base, family, offset):
    plain, fit = (md.glmnet("(y > 1) ~ .", base, family, lambda_=0.02, offset=each) for each in (None, offset))
    np.testing.assert_allclose(fit.coef_at() + np.array([offset, 0, 0]), plain.coef_at(), atol=1e-4)


def test_unpenalised_columns_that_separate(base):
    with pytest.warns(md.FitWarning, match="Separation"):
        md.glmnet("(x > 0) ~ x + z", base, "binomial", lambda_=0)
    with pytest.raises(md.DataError, match="separate the response"):
        md.glmnet("(x > 0) ~ x + z", base, "binomial", penalty_factor={"x": 0})


def test_multinomial_slopes_are_centred_where_the_penalty_leaves_them_free(base):
    two = md.glmnet("(y > 1) ~ .", base, "multinomial", lambda_=0.02).coef_at()
    np.testing.assert_allclose(two.sum(axis=1), 0, atol=1e-12)
    three = md.glmnet("cut(y, 3) ~ .", base, "multinomial", lambda_=0.1, penalty_factor={"z": 0}).coef_at()
    assert three.loc["z"].sum() == pytest.approx(0, abs=1e-12)

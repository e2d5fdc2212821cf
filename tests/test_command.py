import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import moindre as md


def test_summary_of_a_bundled_data_set(run):
    formula = "prestige ~ education + income + women"
    assert run("fit", "prestige", formula) == (0, md.lm(formula, md.datasets.load("prestige")).summary() + "\n", "")


@pytest.mark.parametrize("save", ["to_csv", "to_parquet"])
def test_files_with_row_labels_and_dates(run, tmp_path, save):
    data, path = md.datasets.load("economics").sample(frac=0.9, random_state=0), tmp_path / f"table.{save[3:]}"
    getattr(data, save)(path)
    status, out, err = run("fit", path, "--json")
    assert (status, err) == (0, "Formula: unemploy ~ .\n")
    assert json.loads(out)["coefficients"] == pytest.approx(md.lm("unemploy ~ .", data).coef.to_dict())


def test_json_is_strict_and_notes_go_to_standard_error(run):
    status, out, err = run(
        "fit", "prestige", "census ~ type + women + I(2 * women)", "--family", "quasipoisson", "--json"
    )
    record = json.loads(out, parse_constant=pytest.fail)
    assert (status, record["model"], record["glance"]["nobs"]) == (0, "glm", 98)
    assert record["coefficients"]["I(2 * women)"] is record["glance"]["aic"] is None
    assert "Dropped 4 of 102 rows" in err


@pytest.mark.parametrize(("model", "alpha"), [("ridge", 0), ("lasso", 1), ("elastic-net", 0.5)])
def test_penalised_models_are_cross_validated_unless_given_a_lambda(run, model, alpha):
    data = md.datasets.load("longley")
    for more, fit in (
        ([], md.cv_glmnet("Employed ~ .", data, alpha=alpha)),
        (["--lambda", 0.1], md.glmnet("Employed ~ .", data, alpha=alpha, lambda_=0.1)),
    ):
        assert run("fit", "longley", "--model", model, *more)[1] == fit.summary().body + "\n"
        record = json.loads(run("fit", "longley", "--model", model, "--json", *more)[1])
        assert (record["coefficients"], record["glance"]) == (fit.coef_at().to_dict(), fit.glance().to_dict())


def test_gam_smooths_what_it_can_and_says_so(run):
    status, out, err = run("fit", "iris", "Petal.Length ~ Petal.Width + Species", "--model", "gam", "--json")
    assert (status, err) == (0, "Formula: Petal.Length ~ s(Petal.Width) + Species\n")
    fit = md.gam("Petal.Length ~ s(Petal.Width) + Species", md.datasets.load("iris"))
    assert json.loads(out)["smooths"] == fit.smooths.to_dict("index")


@pytest.mark.parametrize("nterms", [3, "auto"])
def test_ppr(run, nterms):
    fit = md.ppr("Volume ~ .", md.datasets.load("trees"), nterms)
    assert run("fit", "trees", "--model", "ppr", "--nterms", nterms)[1] == fit.summary().body + "\n"
    record = json.loads(run("fit", "trees", "--model", "ppr", "--nterms", nterms, "--json")[1])
    assert record["coefficients"] == fit.directions.to_dict()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["prestig"], "Did you mean 'prestige'"),
        (["prestige", "prestige ~ educaton"], "Did you mean 'education'"),
        (["prestige", "prestige ~"], "Cannot read the formula"),
        (["prestige", "prestige ~ 1", "--model", "lm", "--family", "poisson"], "--family does not apply to --model lm"),
        (["prestige", "--model", "forest"], "forest"),
        (["prestige", "--model", "lasso", "--lambda", 1, "--nfolds", 5], "cannot go with --lambda"),
    ],
)
def test_mistakes_get_one_message(run, arguments, message):
    status, out, err = run("fit", *arguments)
    assert status
    assert not out
    assert message in err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"x,y\n", "no rows"),
        (b"x,y\n1,2\n3\n", "Line 3 of table.csv has 1 cell"),
        (b"x,y\n1,2\n2,inf\n3,5\n", "y is infinite in row 2 of table.csv"),
    ],
)
def test_bad_files(run, tmp_path, content, message):
    (tmp_path / "table.csv").write_bytes(content)
    status, _, err = run("fit", tmp_path / "table.csv", "y ~ x")
    assert status
    assert message in err


def test_text_in_the_data_cannot_drive_the_terminal(run, tmp_path):
    (tmp_path / "table.csv").write_text("g,y\na,1\na,2\nb\x1b[2J,3\nb\x1b[2J,5\n")
    _, out, _ = run("fit", tmp_path / "table.csv")
    assert r"b\x1b[2J" in out
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import moindre.cli", "numpy"),
        ("import moindre as md; md.glm([1, 2, 3, 4], [0, 1, 0, 1], 'binomial').summary()", "numba"),
    ],
)
def test_heavy_libraries_load_only_when_used(code, absent):
    subprocess.run([sys.executable, "-c", f"{code}; import sys; assert {absent!r} not in sys.modules"], check=True)


@pytest.mark.parametrize("hidden", ["0", "3,2"])
def test_a_network(run, hidden):
    record = json.loads(run("fit", "trees", "--model", "neuralnet", "--hidden", hidden, "--json")[1])
    assert list(record["coefficients"])[-1] == ("Height" if hidden == "0" else "Volume")
    assert record["glance"]["r_squared"] > 0.94


def test_a_perceptron(run):
    record = json.loads(run("fit", "iris", 'Species == "setosa" ~ .', "--model", "perceptron", "--json")[1])
    assert record["converged"]
    assert record["coefficients"]["(Intercept)"] == -record["threshold"]


def test_a_folder_of_images(run, stripes):
    status, out, err = run("fit", stripes)
    assert (status, out.splitlines()[-1]) == (0, "Accuracy on 6 held-out images: 1.000")
    assert "Skipped 1 file" in err
    assert json.loads(run("fit", stripes, "--size", "4x4", "--json")[1])["glance"]["n_weights"] == 17 * 16 + 17
    assert "takes no formula" in run("fit", stripes, "y ~ x")[2]


def test_a_game(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("paper\nwhat\nR\n2\nq\nrock\n"))
    assert run("play", "--opponent", "cycle")[1].splitlines()[-1] == "Wins: 1, losses: 1, draws: 1."
    assert "draw-as-loss" in run("play", "--tournament", "--rounds", 20, "--moves", 5)[1]


def read(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.filterwarnings("ignore::moindre.FitWarning")
@pytest.mark.parametrize("model", ["lm", "glm", "lasso", "gam", "ppr", "neuralnet"])
def test_save_and_predict_in_pieces(run, tmp_path, monkeypatch, model):
    jobs, saved, new = md.datasets.load("prestige"), tmp_path / "m.moindre", tmp_path / "new.csv"
    assert run("fit", "prestige", "--model", model, "--save", saved, "--report", tmp_path / "page.html")[0] == 0
    assert "md.datasets.load(&#39;prestige&#39;)" in (tmp_path / "page.html").read_text("utf-8")
    jobs.iloc[:, ::-1].drop(columns="prestige").rename(columns=str.upper).to_csv(new, sep=";", decimal=",", index=False)
    monkeypatch.setattr("moindre.data.reading.decoding.PIECE_BYTES", 500)
    status, out, err = run("predict", saved, new)
    np.testing.assert_allclose(read(out).prediction, md.load(saved).predict(jobs), rtol=1e-12)
    assert (status, err) == (0, "Note: 4 rows had a missing predictor, and so the prediction NA.\n")


def test_intervals_kept_columns_and_empty_rows(run, tmp_path):
    (fit := md.lm("Volume ~ Girth", md.datasets.load("trees"))).save(saved := tmp_path / "m")
    (new := tmp_path / "new.csv").write_text('id,Girth\n007,10\n,\n"=1+1",12\n-5,14\n"a;@b",16\n')
    assert run("predict", saved, new, "--interval", "prediction", "--keep", "id", "-o", tmp_path / "out.csv")[:2] == (
        0,
        "",
    )
    found = pd.read_csv(tmp_path / "out.csv", dtype={"id": str})
    assert found.id.fillna("").tolist() == ["007", "", "'=1+1", "-5", "a;'@b"]
    expected = fit.predict({"Girth": [10, np.nan, 12, 14, 16]}, interval="prediction")
    np.testing.assert_allclose(found[["prediction", "lwr", "upr"]], expected)


def test_classes_and_their_probabilities(run, tmp_path):
    iris = md.datasets.load("iris").replace({"setosa": "=cmd()"})
    (fit := md.neuralnet("Species ~ .", iris, 0)).save(saved := tmp_path / "m")
    found = read(run("predict", saved, "iris", "--probabilities")[1])
    assert found.prediction[0] == "'=cmd()"
    np.testing.assert_allclose(found.filter(like="probability_"), fit.fitted)
    assert "Only lm, glm and gam" in run("predict", saved, "iris", "--se")[2]


def test_images_are_predicted_by_name(run, stripes, tmp_path):
    run("fit", stripes, "--save", saved := tmp_path / "m", "--report", tmp_path / "page.html")
    found = read(run("predict", saved, stripes)[1])
    assert found.prediction.tolist() == found.file.str.extract(r"(\D+)")[0].tolist()
    assert run("predict", saved, stripes / "level3.png")[1] == "file,prediction\nlevel3.png,level\n"
    assert "would overwrite" in run("predict", saved, stripes, "-o", stripes / "level3.png")[2]


def test_no_input_is_overwritten_and_a_failure_keeps_the_old_output(run, tmp_path):
    md.lm("Volume ~ Girth", md.datasets.load("trees")).save(saved := tmp_path / "m")
    (data := tmp_path / "d.csv").write_text(text := "Girth,Volume\n1,2\n2,3\nwide,5\n")
    (link := tmp_path / "link.csv").hardlink_to(data)
    for arguments in (
        ("predict", saved, data, "-o", link),
        ("predict", saved, data, "-o", saved),
        ("fit", data, "--save", data),
    ):
        assert "would overwrite" in run(*arguments)[2]
    (old := tmp_path / "old.csv").write_text("old")
    assert "'wide' in row 3 of d.csv" in run("predict", saved, data, "-o", old)[2]
    assert (data.read_text(), old.read_text(), len(list(tmp_path.iterdir()))) == (text, "old", 4)


def test_compare(run, tmp_path):
    status, out, _ = run("compare", "trees", "Volume ~ .", "--save", tmp_path / "m", "--report", tmp_path / "page.html")
    assert (status, out.count("<- recommended")) == (0, 1)
    record = json.loads(run("compare", "trees", "--json", "--models", "lm,lasso")[1])
    assert (record["recommended"], len(record["table"])) == ("lm", 3)
    assert md.load(tmp_path / "m").glance().nobs == 31


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,z\n,\n1,2\n", [np.nan, 1]),
        ('x\n""\n1\n\n3\n', [np.nan, 1, np.nan, 3]),
        ("id,x\n1,1\n2,2\n3,3\nA4,\n", [1, 2, 3, np.nan]),
    ],
)
def test_predict_loses_no_row(run, tmp_path, text, expected):
    md.lm("y ~ x", {"x": [0, 1, 2], "y": [0, 1, 2]}).save(tmp_path / "m")
    (tmp_path / "new.csv").write_text(text)
    np.testing.assert_allclose(read(run("predict", tmp_path / "m", tmp_path / "new.csv")[1]).prediction, expected)


def test_a_smooth_that_holds_values_is_saved_only_on_request(run, tmp_path):
    fit = ["fit", "iris", "Petal.Width ~ s(Sepal.Length, Sepal.Width, Petal.Length, k = 20)", "--model", "gam"]
    status, _, error = run(*fit, "--save", tmp_path / "model")
    assert (status, "--keep-values" in error, list(tmp_path.iterdir())) == (1, True, [])
    assert not run(*fit, "--save", tmp_path / "model", "--keep-values")[0]
    assert md.load(tmp_path / "model").converged

"""Model files."""

import io
import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from answers import answer
from saved_models import DATA, FITS, FOLDER, NEW, new_rows

import moindre as md
from moindre.models.storage import files, schema

pytestmark = pytest.mark.filterwarnings("ignore::moindre.FitWarning")


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_model_is_the_same(name, tmp_path):
    fit = FITS[name]()
    fit.save(tmp_path / "first")
    md.load(tmp_path / "first").save(tmp_path / "second")
    loaded = md.load(tmp_path / "second")
    for copy in (loaded, pickle.loads(pickle.dumps(fit)), pickle.loads(pickle.dumps(loaded))):
        np.testing.assert_array_equal(copy.predict(new_rows(name)), fit.predict(new_rows(name)))
        assert (copy.summary(), copy.notes, type(copy)) == (fit.summary(), fit.notes, type(fit))
        pd.testing.assert_frame_equal(copy.tidy(), fit.tidy())
        pd.testing.assert_series_equal(copy.glance(), fit.glance())
    loaded.report(tmp_path / "page.html")
    for by_row in (lambda: loaded.fitted, lambda: loaded.residuals, loaded.augment, loaded.predict):
        with pytest.raises(md.FitError, match="a saved model holds none"):
            by_row()


@pytest.mark.parametrize("name", FITS)
def test_every_member_of_a_loaded_model_works_or_says_why_not(name, tmp_path):
    FITS[name]().save(tmp_path / "model")
    loaded, worked = md.load(tmp_path / "model"), set()
    for member in sorted(each for each in dir(loaded) if not each.startswith("_") and each not in ("save", "report")):
        try:
            value = getattr(loaded, member)
            if callable(value):
                value()
            worked.add(member)
        except md.MoindreError:
            pass
    assert worked >= {"coef", "sp", "smooths", "vcov", "directions", "cvm", "weights"} & set(dir(loaded)) - (
        {"coef"} if name == "neuralnet" else set()
    )


def test_intervals_survive(tmp_path):
    for name in ("lm", "glm", "gam"):
        (fit := FITS[name]()).save(tmp_path / name)
        assert (
            md.load(tmp_path / name).predict(NEW, interval="confidence").equals(fit.predict(NEW, interval="confidence"))
        )


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.moindre")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_files_of_every_version_give_their_recorded_answers(path):
    recorded = json.loads(path.with_suffix(".json").read_text())
    assert {"predict(new)", "summary()", "tidy()", "glance()"} <= set(recorded)
    for question, expected in recorded.items():
        assert answer(path, question) == to_rounding(expected), question


def to_rounding(value):
    if isinstance(value, dict):
        return {key: to_rounding(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(to_rounding, value))
    return pytest.approx(value, rel=1e-8, abs=1e-12, nan_ok=True) if isinstance(value, float) else value


def test_every_kind_of_record_is_in_a_tested_file(tmp_path):
    for name, fitter in FITS.items():
        fitter().save(tmp_path / name)
    manifests = (
        zipfile.ZipFile(path).read("model.json") for path in [*FOLDER.glob("*/*.moindre"), *tmp_path.iterdir()]
    )
    assert {record["$kind"] for text in manifests for record in json.loads(text)["records"]} == set(schema.KINDS)


@pytest.mark.parametrize("fitter", [md.lm, md.cv_glmnet, md.ppr, md.neuralnet, md.gam])
def test_the_file_does_not_grow_with_the_rows(fitter, tmp_path):
    x = np.random.default_rng(0).standard_normal((40_000, 2))
    data = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": x.sum(axis=1) + np.sin(x[:, 0])})
    formula = 'y ~ s(a, bs = "cr") + b' if fitter is md.gam else "y ~ a + b"
    fitter(formula, data, weights=np.abs(x[:, 0])).save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 100_000


def repacked(source, change):
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(manifest := json.loads(members["model.json"]), members)
    members["model.json"], result = json.dumps(manifest), io.BytesIO()
    with zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return result.getvalue()


GOOD = FOLDER / "version-1" / "glm.moindre"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: GOOD.read_bytes()[:-100], "damaged or truncated"),
        (lambda: b"", "not a moindre model"),
        (lambda: pickle.dumps(DATA), "not a moindre model"),
        (lambda: repacked(GOOD, lambda manifest, _: manifest.pop("format")), "not a moindre model"),
        (lambda: repacked(GOOD, lambda manifest, _: manifest.update(version=99)), "version 99, newer.*Upgrade"),
        (lambda: repacked(GOOD, lambda manifest, _: manifest["records"][0].update(text="z")), "damaged"),
        (lambda: repacked(GOOD, lambda _, members: members.pop("arrays/0.npy")), "damaged"),
        (lambda: repacked(GOOD, lambda _, members: members.update(more=bytes(10**8))), "too large"),
    ],
)
def test_bad_files(content, message, tmp_path):
    (tmp_path / "bad.moindre").write_bytes(content())
    with pytest.raises(md.DataError, match=f"bad.moindre.*{message}"):
        md.load(tmp_path / "bad.moindre")


def test_any_damage_gives_the_model_or_an_error(tmp_path):
    rng, whole, expected, n_refused = np.random.default_rng(0), GOOD.read_bytes(), md.load(GOOD).summary(), 0
    for _ in range(400):
        content = bytearray(whole)
        content[rng.integers(len(content))] ^= 1 << rng.integers(8)
        (tmp_path / "model").write_bytes(content)
        try:
            assert md.load(tmp_path / "model").summary() == expected
        except md.DataError:
            n_refused += 1
    assert n_refused > 200


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    (path := tmp_path / "model").write_text("old")
    with pytest.raises(md.FitError, match="activation of your own"):
        md.gradient_descent("a ~ b", DATA, np.arcsinh).save(path)
    monkeypatch.setattr(files, "MAX_JSON_BYTES", 10)
    with pytest.raises(md.FitError, match="longer than"):
        FITS["glm"]().save(path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("model", "old")]


def test_a_linear_model_loads_without_numba():
    code = f"import sys, moindre; moindre.load({str(GOOD)!r}).summary(); assert 'numba' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_an_old_thin_plate_smooth_is_saved_again_only_on_request(tmp_path):
    old = md.load(FOLDER / "version-1" / "gam-gamma.moindre")
    with pytest.raises(md.FitError, match=r"s\(b,d\) and s\(c\).* keep_values"):
        old.save(tmp_path / "model")
    old.save(tmp_path / "model", keep_values=True)
    assert md.load(tmp_path / "model").summary() == old.summary()

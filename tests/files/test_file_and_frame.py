"""A file and its frame give the same fit and the same predictions."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import moindre as md
from moindre.data.reading import decoding
from moindre.data.streams import paths

X, NOISE = np.random.default_rng(0).normal(size=(2, 60))
FRAME = pd.DataFrame({"x": X, "y": X + NOISE})


@pytest.fixture(params=["loaded", "streamed"])
def any_size(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(paths, "_LARGE_BYTES", 0)


def assert_same_fit(formula, source, frame):
    found, expected = md.lm(formula, source), md.lm(formula, frame)
    pd.testing.assert_series_equal(found.coef, expected.coef)
    np.testing.assert_allclose(found.predict(frame), expected.predict(frame))
    np.testing.assert_allclose(np.sort(expected.predict(source)), np.sort(expected.predict(frame)))


@pytest.mark.parametrize("term", ["g", "factor(g)", "interaction(g, x > 0)", "x:g"])
def test_padded_labels(term, tmp_path):
    frame = FRAME.assign(g=["WD ", " New", "e\u0301"] * 20)
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    for fitted, new in [(path, frame), (frame, path)]:
        fit = md.lm(f"y ~ {term}", fitted)
        np.testing.assert_allclose(fit.predict(new), fit.fitted)


def test_times_of_day_stay_as_written(tmp_path):
    frame = FRAME.assign(clock=["09:30", "18:00"] * 30)
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    assert_same_fit("y ~ clock", path, frame)
    with_seconds = md.lm("y ~ clock", frame.assign(clock=frame.clock + ":00"))
    np.testing.assert_allclose(with_seconds.predict(path), with_seconds.fitted)


def test_padded_labels_in_a_comparison(tmp_path):
    frame = FRAME.assign(g=["WD ", "New", "COD"] * 20)
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    mixed = frame.assign(g=["WD ", "WD", "COD"] * 20)
    for label, fitted, new in [("WD", path, frame), ("WD ", frame, path), ("WD", mixed, mixed)]:
        fit = md.lm(f"y ~ I(g == '{label}')", fitted)
        np.testing.assert_allclose(fit.predict(new), fit.fitted)


def test_labels_that_a_file_of_new_rows_would_not_show(saved, run, tmp_path):
    fit = md.lm("y ~ g + ifelse(b, 'u', 'v')", FRAME.assign(g=["NA", "007", "x"] * 20, b=X > 0))
    fit.save(tmp_path / "model")
    expected = fit.predict({"g": ["007", "NA", None], "b": True})
    path = saved("g,b\n007,TRUE\nNA,TRUE\nn/a,TRUE\n")
    np.testing.assert_allclose(fit.predict(path), expected)
    np.testing.assert_allclose(
        pd.read_csv(io.StringIO(run("predict", tmp_path / "model", path)[1])).prediction, expected
    )


@pytest.mark.parametrize("names", ["id", ["id", "g"]])
def test_a_named_index_is_a_column_only_by_name(names, any_size, run, tmp_path):
    plain = FRAME.assign(id=np.arange(60) ** 2, g=["a", "b"] * 30)[["g", "x", "y", "id"]]
    (frame := plain.set_index(names)).to_parquet(path := tmp_path / "table.parquet")
    pd.testing.assert_frame_equal(md.read_table(path), frame)
    assert_same_fit("y ~ .", path, frame)
    assert_same_fit("y ~ x + id", path, plain)
    assert run("fit", path, "--save", tmp_path / "model")[2].startswith("Formula: y ~ .")
    assert run("predict", tmp_path / "model", path, "--keep", "id")[1].splitlines()[3].startswith("4,")


def test_every_file_of_a_folder(any_size, tmp_path):
    for at, name in enumerate(["a.parquet", "b.PARQ", "000000_0"]):
        FRAME[20 * at : 20 * at + 20].to_parquet(tmp_path / name)
    for name in ("_SUCCESS", ".a.parquet.crc", "more.csv"):
        (tmp_path / name).write_text("x,y\n")
    assert_same_fit("y ~ x", tmp_path, FRAME)
    assert "not being Parquet: 'more.csv'" in md.lm("y ~ x", tmp_path).notes[0]
    (tmp_path / "c.parquet").write_text("")
    with pytest.raises(md.DataError, match="c.parquet"):
        md.lm("y ~ x", tmp_path)


KEYS = {
    "fractions": [0.5, 2.0, 10.0],
    "codes": ["001", "002", "010"],
    "digits as text": ["1", "2", "10"],
    "awkward text": ["a/b", "c d", "é=%"],
    "booleans": [True, False, True],
    "dates": pd.to_datetime(["2020-01-01", "2021-06-01", "2022-01-01"]),
    "numbered categories": pd.Categorical([1, 2, 10]),
    "gaps": pd.array([1, None, 3], "Int64"),
}


@pytest.mark.parametrize("name", KEYS)
def test_partition_columns_keep_their_kind_and_place(name, any_size, tmp_path):
    frame = FRAME.assign(key=pd.Series(KEYS[name]).take(np.arange(60) % 3).array)[["key", "x", "y"]]
    frame.to_parquet(tmp_path / "table", partition_cols=["key"])
    assert_same_fit("y ~ .", tmp_path / "table", frame)


@pytest.mark.parametrize("name", ["fractions", "codes", "booleans", "dates"])
def test_partition_columns_that_no_library_recorded(name, tmp_path):
    frame = FRAME.assign(key=pd.Series(KEYS[name]).take(np.arange(60) % 3).array)
    parquet.write_to_dataset(pa.table(frame).replace_schema_metadata(), tmp_path / "table", ["key"])
    assert_same_fit("y ~ .", tmp_path / "table", frame)


def test_a_folder_with_one_partition(run, tmp_path):
    frame = FRAME.assign(year=[2023, 2024] * 30, site="a")
    (fit := md.lm("y ~ x + year", frame)).save(tmp_path / "model")
    frame[::2].to_parquet(folder := tmp_path / "table", partition_cols=["site", "year"])
    for source in (folder, folder / "*" / "*" / "*.parquet"):
        np.testing.assert_allclose(fit.predict(source), fit.fitted[::2])
        written = pd.read_csv(io.StringIO(run("predict", tmp_path / "model", source, "--keep", "site")[1]))
        np.testing.assert_allclose(written.prediction, fit.fitted[::2])
        assert set(written.site) == {"a"}


@pytest.mark.parametrize("kind", [pl.Categorical, pl.Enum(["r", "unused", "p", "q"])])
@pytest.mark.parametrize("how", ["parquet", "row groups", "partitions", "feather"])
def test_polars_categories(kind, how, any_size, tmp_path):
    frame = pl.from_pandas(FRAME).with_columns(g=pl.Series(np.repeat(["q", "r", "p"], 20), dtype=kind))
    options = {"row groups": {"row_group_size": 20}, "partitions": {"partition_by": "g"}}.get(how, {})
    (frame.write_ipc if how == "feather" else frame.write_parquet)(path := tmp_path / "table", **options)
    assert_same_fit("y ~ x + g", path, frame)


@pytest.mark.parametrize("ordered", [False, True])
def test_numbered_categories_of_pandas(ordered, any_size, tmp_path):
    frame = FRAME.assign(g=pd.Categorical(np.repeat([10, 1, 2], 20), ordered=ordered))
    for start in (0, 30):
        frame[start : start + 30].to_parquet(tmp_path / f"{start}.parquet")
    assert_same_fit("y ~ g", tmp_path, frame)


@pytest.mark.parametrize(
    ("mark", "name"), [("_delta_log/00000.json", "a Delta table"), ("metadata/v1.metadata.json", "an Iceberg table")]
)
def test_a_table_with_versions_is_refused(mark, name, run, tmp_path):
    for path in (tmp_path / mark, tmp_path / "data" / "old.parquet"):
        path.parent.mkdir()
        FRAME.to_parquet(path)
    for source in (tmp_path, tmp_path / "data", tmp_path / "**" / "*.parquet"):
        with pytest.raises(md.DataError, match=f"is {name}"):
            md.lm("y ~ x", source)
    assert name in run("fit", tmp_path)[2]
    assert md.lm("y ~ x", [tmp_path / "data" / "old.parquet"]).glance().nobs == 60


def test_predictions_as_parquet_keep_their_labels(saved, run, tmp_path, monkeypatch):
    labels = ["=1+1", "NA"]
    md.glm("g ~ x", FRAME.assign(g=np.take(labels, (FRAME.y > 0) * 1)), "binomial").save(tmp_path / "model")
    monkeypatch.setattr(decoding, "PIECE_BYTES", 60)
    path = saved("id,x\n" + "-a,\n" * 20 + "NA,-9\n" * 20 + "007,9.5\n" * 20)
    arguments = ["predict", tmp_path / "model", path, "--keep", "id", "--keep", "x", "-o", tmp_path / "out.parquet"]
    assert run(*arguments)[0] == 0
    assert parquet.read_table(tmp_path / "out.parquet").to_pylist()[::20] == [
        {"id": "-a", "x": None, "prediction": None},
        {"id": "NA", "x": -9, "prediction": "=1+1"},
        {"id": "007", "x": 9.5, "prediction": "NA"},
    ]


def test_no_file_of_a_folder_is_overwritten(run, tmp_path):
    md.lm("y ~ x", FRAME).save(tmp_path / "model")
    (tmp_path / "table").mkdir()
    FRAME.to_parquet(part := tmp_path / "table" / "000000_0")
    assert "would overwrite" in run("predict", tmp_path / "model", part.parent, "-o", part)[2]

"""Frames of any library, files and Dask give the fit of a pandas frame, however the rows are split."""

import os
import pickle
import subprocess
import sys
import warnings
from decimal import Decimal
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster

import moindre as md
from moindre.core import memory
from moindre.data.frames import open_rows
from moindre.data.reading import decoding
from moindre.data.streams import files, paths, stream
from moindre.design.smooths import covariates
from moindre.models import folds, parametric
from moindre.models.additive.automatic import smoothed_formula
from moindre.models.elastic_net import validation


def table(n_rows=3_000):
    """Sorted, with a level that only the last rows have, and one that only an incomplete row has."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": np.sort(rng.normal(50, 10, n_rows)), "z": rng.random(n_rows).round(2)})
    frame["g"] = np.where(np.arange(n_rows) > n_rows - 30, "Aa", rng.choice(["b", "c"], n_rows))
    frame["k"], frame["w"] = np.arange(n_rows) * 4 // n_rows, rng.integers(4, size=n_rows)
    frame["flag"], frame["fold"] = rng.random(n_rows) < 0.4, rng.choice(list("pqr"), n_rows)
    frame["y"] = np.sin(frame.x / 8) + frame.z + (frame.g == "c") + rng.normal(0, 0.5, n_rows)
    frame["n"] = rng.poisson(np.exp(frame.y / 2))
    frame.loc[::37, "z"], frame.loc[37, "g"], frame.loc[:400, "x"] = np.nan, "never", frame.x[:401].round()
    frame.loc[1000:1100, "g"] = None
    return frame


DATA, ENDS = table(), [0, 700, 700, 1000, 1100, 1101, 3000]
PARTS = [DATA[start:stop] for start, stop in pairwise(ENDS)]
FITS = {
    "lm": lambda data: md.lm("y ~ x * g + z + flag + factor(k)", data, weights="w"),
    "learned": lambda data: md.lm(
        "y ~ poly(x, z, degree = 3) + ns(log(x), 4) + bs(z, 6) + cut(x, 3) + I(x > median(x)) + scale(w)"
        ' + interaction(g, k > 1, drop = TRUE) + ifelse(x > mean(x) + sd(x), g, "low") + sin(pi * z)',
        data,
    ),
    "collinear": lambda data: md.lm("y ~ x + I(x + 1e-4 * z) + I(2 * x) + offset(z)", data),
    "glm": lambda data: md.glm("n ~ x + g + offset(z)", data, "poisson"),
    "separated": lambda data: md.glm('(g == "Aa") ~ k + z', data, "binomial"),
    "gam": lambda data: md.gam('y ~ s(x) + s(z, by = flag, bs = "cr") + s(g, bs = "re") + ti(x, z, k = 3)', data),
    "gam-poisson": lambda data: md.gam('n ~ s(x, z, k = 12) + s(x, by = w, bs = "ps")', data, "poisson", method="REML"),
    "glmnet": lambda data: md.glmnet("y ~ . - fold", data, lambda_=0.01),
    "multinomial": lambda data: md.glmnet("k ~ y + z", data, "multinomial", lambda_=0.01, thresh=1e-12),
    "cv": lambda data: md.cv_glmnet("y ~ x + z + g", data, measure="mae", nfolds=3),
    "cv-binomial": lambda data: md.cv_glmnet("flag ~ x + y", data, "binomial", foldid="fold", lambda_=[0.1, 0.001]),
    "ppr": lambda data: md.ppr("y ~ x + z + g", data),
    "neuralnet": lambda data: md.neuralnet("y ~ x + z + g", data, 0),
}
pytestmark = pytest.mark.filterwarnings("ignore::moindre.FitWarning")


def assert_same(name, data):
    found, expected, new = FITS[name](data), FITS[name](DATA), DATA.dropna()[::50]
    pd.testing.assert_series_equal(found.glance(), expected.glance(), rtol=1e-7, atol=1e-7)
    assert found.tidy().term.tolist() == expected.tidy().term.tolist()
    if name != "separated":
        np.testing.assert_allclose(found.tidy().estimate, expected.tidy().estimate, rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(found.predict(new), expected.predict(new), rtol=1e-6, atol=1e-7)
    np.testing.assert_allclose(found.residuals, expected.residuals, atol=1e-6)
    assert found.notes == expected.notes
    return found


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame.convert_dtypes,
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
        lambda frame: pa.concat_tables(pa.table(frame).slice(start, 1000) for start in (0, 1000, 2000)),
        lambda frame: frame.to_dict("list"),
    ],
)
@pytest.mark.parametrize("name", ["lm", "gam", "glmnet", "neuralnet"])
def test_any_frame(convert, name):
    assert_same(name, convert(DATA))


def test_a_column_that_is_not_used_is_not_read(tmp_path):
    odd = pa.table(DATA).append_column("nested", pa.array([[1, 2]] * len(DATA)))
    odd.to_pandas().to_parquet(tmp_path / "odd.parquet")
    for data in (odd, odd.to_pandas(), pl.from_arrow(odd), tmp_path / "odd.parquet"):
        assert_same("glm", data)


@pytest.fixture
def large(monkeypatch):
    """Makes small files count as large."""
    for module, name, value in [
        (paths, "_LARGE_BYTES", 0),
        (files, "_PART_ROWS", 500),
        (decoding, "PIECE_BYTES", 20_000),
        (stream, "SAMPLE_ROWS", 20),
    ]:
        monkeypatch.setattr(module, name, value)


def written(folder, suffix, parts=PARTS):
    for number, part in enumerate(parts):
        path = folder / f"part{number}.{suffix}"
        part.to_parquet(path, row_group_size=300) if suffix == "parquet" else part.to_csv(path, index=False)
    return str(folder / f"*.{suffix}")


@pytest.mark.parametrize("suffix", ["parquet", "csv", "csv.gz"])
@pytest.mark.parametrize("name", FITS)
def test_large_files(name, suffix, large, tmp_path):
    fit = assert_same(name, written(tmp_path, suffix))
    assert fit._learning.source.is_streamed == (name not in ("ppr", "neuralnet"))
    fit.save(tmp_path / "model", keep_values=name == "gam-poisson")
    assert md.load(tmp_path / "model").summary() == pickle.loads(pickle.dumps(fit)).summary() == fit.summary()


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_small_files_are_loaded(suffix, tmp_path):
    summary = assert_same("lm", pattern := written(tmp_path, suffix)).summary()
    assert "Residuals:" not in summary
    np.testing.assert_array_equal(
        FITS["glm"](DATA.dropna()).predict(tmp_path / f"part5.{suffix}"), FITS["glm"](DATA.dropna()).predict(PARTS[5])
    )
    assert md.compare("y ~ x + z", pattern, 3, models="lm").recommended == "lm"


def test_a_plain_lm_reads_its_files_once(large, tmp_path, monkeypatch):
    passes, original = [], files.Files.map
    monkeypatch.setattr(files.Files, "map", lambda *arguments: passes.append(1) or original(*arguments))
    md.lm("y ~ x + z", written(tmp_path, "parquet", [table(20_000)]), weights="w").summary()
    assert len(passes) == 1


def test_results_by_row_read_the_files_again(large, tmp_path):
    pattern = written(tmp_path, "parquet")
    found, expected = FITS["lm"](pattern), FITS["lm"](DATA)
    pd.testing.assert_frame_equal(found.augment(), expected.augment(), check_index_type=False)
    pd.testing.assert_frame_equal(md.anova(found), md.anova(expected))
    pd.testing.assert_frame_equal(found.tidy("HC3"), expected.tidy("HC3"))
    assert found.plot_fit("g").axes
    smooth = FITS["gam"](pattern)
    pd.testing.assert_series_equal(smooth.sp, FITS["gam"](DATA).sp, rtol=1e-3)
    assert smooth.predict(type="terms").shape == (smooth.glance().nobs, 5)
    smooth.report(tmp_path / "page.html")
    PARTS[0].assign(y=1.0).to_parquet(tmp_path / "part0.parquet")
    with pytest.raises(md.FitError, match="part0.parquet' has changed"):
        found.augment()


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda part: part.drop(columns="z"), r"part1\.\w+ lacks 'z', which part0"),
        (lambda part: part.assign(extra=1), r"part1\.\w+ has 'extra', which part0"),
        (lambda part: part.assign(z="high"), r"'z' holds numbers in part0\.\w+, but text in part1"),
        (lambda part: part.assign(x=[1.0, np.inf] + [2.0] * 98), r"x is infinite in row 2 of part1"),
        (lambda part: part.assign(w=[1, 1, -1] + [2] * 97), r"negative in row 3 of part1"),
    ],
)
def test_the_file_at_fault_is_named(change, message, suffix, is_large, tmp_path, request):
    if is_large:
        request.getfixturevalue("large")
    with pytest.raises(md.DataError, match=message):
        md.lm("y ~ poly(x, 2) + z", written(tmp_path, suffix, [DATA[:100], change(DATA[100:200])]), weights="w")


def test_labels_that_start_like_numbers(large, tmp_path):
    data = DATA.assign(g=["1", "2"] * 1400 + ["1", "3+"] * 100)
    assert md.lm("y ~ g", written(tmp_path, "csv", [data])).coef.to_dict() == pytest.approx(
        md.lm("y ~ g", data).coef.to_dict()
    )


def test_rows_that_do_not_fit_are_refused_at_once(large, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 1e5)
    with pytest.raises(md.DataError, match="needs its rows in memory"):
        FITS["ppr"](pattern := written(tmp_path, "parquet"))
    assert_same("glm", pattern)


def test_past_their_limits_knots_and_folds_still_ignore_the_split(large, tmp_path, monkeypatch):
    monkeypatch.setattr(covariates, "_MOST_POINTS", 400)
    for module in (folds, validation):
        monkeypatch.setattr(module, "MOST_LISTED_ROWS", 100)
    sources, formula = [written(tmp_path, "parquet"), written(tmp_path, "csv", [DATA])], 'y ~ s(x, bs = "cr")'
    first, second = (md.gam(formula, each) for each in sources)
    np.testing.assert_allclose(first.fitted, second.fitted, atol=1e-8)
    assert first.glance().deviance == pytest.approx(md.gam(formula, DATA).glance().deviance, rel=0.002)
    assert "placed among 400" in first.notes[0]
    assert np.ptp(np.bincount(assert_same("cv", sources[0]).foldid)[1:]) < 20


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        warnings.catch_warnings(action="ignore"),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def partitioned(parts=PARTS):
    return dd.from_map(lambda at: parts[at], range(len(parts)), meta=DATA[:0])


@pytest.mark.parametrize("name", FITS)
def test_a_cluster(name, client):
    assert_same(name, client.persist(partitioned()))


@pytest.mark.parametrize("count", [1, 40])
def test_any_partitioning(count, client):
    assert_same("learned", dd.from_pandas(DATA, npartitions=count))
    with pytest.raises(md.DataError, match="no rows"):
        md.lm("y ~ x", dd.from_pandas(DATA, npartitions=count).query("x > 1e9"))


def test_only_summaries_travel(client, monkeypatch):
    from dask.delayed import Delayed

    sizes, original = [], Delayed.compute

    def measured(task):
        sizes.append(len(pickle.dumps(result := original(task))))
        return result

    monkeypatch.setattr(Delayed, "compute", measured)
    md.glm("n ~ poly(x, 2) + g", dd.from_pandas(table(40_000), npartitions=4), "poisson")
    assert len(sizes) > 3
    assert max(sizes) < 10_000


def test_a_worker_dies_in_mid_fit(client, tmp_path):
    def dying(part):
        """On the fifth read of the last partition, which is during the iterations."""
        if len(part) > 1000:
            with open(tmp_path / "reads", "a") as reads:
                reads.write(".")
            if (tmp_path / "reads").stat().st_size == 5:
                os._exit(1)
        return part

    assert_same("glm", partitioned().map_partitions(dying, meta=DATA[:0]))
    assert (tmp_path / "reads").stat().st_size > 5


def each_source(parts, folder):
    yield written(folder, "parquet", parts)
    yield dd.from_delayed(
        [dask.delayed(part) for part in parts], dd.utils.clear_known_categories(parts[0][:0]), verify_meta=False
    )


@pytest.fixture(params=["loaded", "streamed"])
def any_size(request):
    if request.param == "streamed":
        request.getfixturevalue("large")


@pytest.mark.parametrize("fitter", [md.lm, md.ppr])
@pytest.mark.parametrize(
    ("lists", "ordered", "expected"),
    [
        (["c", "b", "a"], False, "abc"),
        (["ba", "cba"], False, "cba"),
        (["ca", "cba"], True, "cba"),
        (["cba", "abc"], False, "abc"),
    ],
)
def test_pieces_with_their_own_categories(fitter, lists, ordered, expected, any_size, tmp_path):
    rows = DATA[["x", "y"]][::50]
    parts = [
        rows.assign(g=pd.Categorical(np.resize([*own], len(rows)), [*own], ordered), y=rows.y + at)
        for at, own in enumerate(lists)
    ]
    whole = pd.concat([part.astype({"g": object}) for part in parts]).astype(
        {"g": pd.CategoricalDtype([*expected], ordered)}
    )
    for source in each_source(parts, tmp_path):
        pd.testing.assert_frame_equal(fitter("y ~ x + g", source).tidy(), fitter("y ~ x + g", whole).tidy())


def test_pieces_that_disagree_on_an_order(any_size, tmp_path):
    parts = [DATA[:40].assign(g=pd.Categorical([*own] * 20, [*own], True)) for own in ("ab", "bc")]
    for source in each_source(parts, tmp_path):
        with pytest.raises(md.DataError, match="'g' is ordered, but .* do not agree"):
            md.lm("y ~ g", source)


def test_types_that_differ_between_files(any_size, tmp_path):
    first, second, third = (DATA[["y", "g"]][at:900:3].dropna() for at in range(3))
    stamps = pd.to_datetime(np.arange(len(first)), unit="h", utc=True)
    parts = [
        first.assign(big=2**60 + 2**40 * first.index, when=stamps.tz_convert("Asia/Tokyo")),
        second.assign(big=2.0**60, when=stamps[0]),
        third.assign(big=2.0**60, when=stamps[0].tz_localize(None), g=np.nan),
    ]
    whole = pd.concat([part.assign(when=pd.to_datetime(part.when, utc=True)) for part in parts])
    formula = 'y ~ big + when + I(g > "b")'
    np.testing.assert_allclose(md.lm(formula, written(tmp_path, "parquet", parts)).coef, md.lm(formula, whole).coef)


@pytest.mark.parametrize("formula", ["y ~ . - fold", "y ~ x + fold + k"])
def test_a_partitioned_folder(formula, any_size, tmp_path):
    DATA.to_parquet(tmp_path / "table", partition_cols=["fold", "k"])
    for source in (tmp_path / "table", [str(tmp_path / "table/*/*/*.parquet")]):
        pd.testing.assert_series_equal(md.lm(formula, source).coef.sort_index(), md.lm(formula, DATA).coef.sort_index())


def test_constants_are_not_columns_of_another_case(tmp_path):
    (data := DATA.assign(t=DATA.x, PI=DATA.w)).to_csv(tmp_path / "table.csv", index=False)
    formula = "y ~ I(flag == T) + sin(pi * z)"
    np.testing.assert_allclose(md.lm(formula, tmp_path / "table.csv").coef, md.lm(formula, data).coef)


def test_polars_categories_do_not_follow_the_rows():
    frame = pl.from_pandas(DATA).sort("fold", descending=True)
    for kind, names in [(pl.Categorical, ["foldq", "foldr"]), (pl.Enum(["q", "r", "p"]), ["foldr", "foldp"])]:
        assert md.lm("y ~ fold", frame.cast({"fold": kind})).coef.index[1:].tolist() == names


def test_a_lazy_frame_computes_only_what_is_used():
    assert_same("glm", pl.from_pandas(DATA).lazy().with_columns(broken=pl.col("fold").cast(int)))


def test_pictures_of_a_stream_come_from_a_sample(large, monkeypatch, tmp_path):
    monkeypatch.setattr(parametric, "_MOST_DRAWN_ROWS", 200)
    source = written(tmp_path, "parquet")
    line, curve = md.lm("y ~ x + g", source), md.gam("y ~ s(x) + g", source)
    for figure in (line.plot(), line.plot_fit(), curve.plot(residuals=True), curve.plot_diagnostics()):
        assert "sample of the 2,899 rows" in figure.get_supxlabel()
        assert 100 < len(figure.axes[0].collections[0].get_offsets()) <= 200
    assert 0.7 < curve.k_check().k_index.item() < 1.3


def test_dask_collections_are_paired_row_by_row():
    frame = dd.from_pandas(DATA.dropna(), npartitions=24).shuffle("k", npartitions=3)
    expected = md.lm("y ~ x", DATA.dropna(), weights="w").coef
    np.testing.assert_allclose(md.lm(frame[["x"]], frame.y, weights=frame.w).coef, expected)
    np.testing.assert_allclose(md.lm("y ~ x", frame, weights=frame.w).coef, expected)
    assert_same("glm", dd.from_pandas(DATA, npartitions=3).categorize("fold"))


def test_periods_in_parquet_are_dates(tmp_path):
    (data := DATA.assign(k=pd.PeriodIndex.from_ordinals(DATA.k + 600, freq="M"))).to_parquet(tmp_path / "t.parquet")
    code = f"import moindre; print(moindre.lm('y ~ k', {str(tmp_path / 't.parquet')!r}).coef.k)"
    assert float(subprocess.check_output([sys.executable, "-c", code])) == pytest.approx(md.lm("y ~ k", data).coef.k)


def test_rare_kinds_of_column():
    y, labels = [1.0, 2, 3, 4, 5, 7], pa.array(["a", "b", None] * 2).dictionary_encode(null_encoding="encode")
    assert md.lm("y ~ g", {"y": y, "g": labels}).glance().nobs == 4
    for x in ([Decimal(1), 2.0, 3, 4, 5, 7], pl.Series(y, dtype=pl.Object)):
        assert md.lm("y ~ x - 1", {"one": np.array(1), "y": y, "x": x}).coef.x == pytest.approx(1)
    with pytest.raises(md.DataError, match="'x' has the data's row labels in another order"):
        md.lm("y ~ x", {"y": DATA.y, "x": DATA.x[::-1]})


def test_files_share_one_order_of_day_and_month(tmp_path):
    for name, day in {"a": "13/01/2020", "b": "01/13/2020"}.items():
        (tmp_path / f"{name}.csv").write_text(f"y,day\n1,{day}\n2,02/01/2020\n4,03/01/2020\n")
    with pytest.raises(md.DataError, match="'01/13/2020' in row 1 of b.csv"):
        md.lm("y ~ day", tmp_path / "*.csv")


def with_late_values(values, missing=None):
    """Rows whose column `late` shows these values only in a few rows that no sample takes."""
    late = pd.Series([missing] * len(DATA), dtype=object)
    late[1001 : 1001 + len(values)] = values
    return DATA[["x", "y"]].assign(late=late)


def each_stream(frame, folder):
    yield written(folder, "csv", [frame])
    yield from each_source([frame[:900], frame[900:]], folder)


@pytest.fixture
def small_samples(large, monkeypatch):
    monkeypatch.setattr("moindre.data.streams.dask.SAMPLE_ROWS", 20)


@pytest.mark.parametrize(
    ("values", "dtype"), [([True, False] * 9, "boolean"), (["a", "b", "c"] * 6, "string"), ([0.5, 2, 7] * 6, float)]
)
def test_a_kind_that_the_sample_does_not_show(values, dtype, small_samples, tmp_path):
    frame = with_late_values(values).astype({"late": dtype})
    for source in each_stream(frame, tmp_path):
        pd.testing.assert_series_equal(md.lm("y ~ late", source).coef, md.lm("y ~ late", frame).coef)


def test_stray_text_that_the_sample_does_not_show(small_samples, tmp_path):
    frame = with_late_values(["2.5", "3.5", "oops"], missing="1.5")
    for source in each_stream(frame, tmp_path):
        with pytest.raises(md.DataError, match="'oops' in row (1004 of part0|104 of part1|1003,)"):
            md.lm("y ~ late", source)


def test_more_labels_than_can_be_listed_are_not_judged_by_the_sample(small_samples, tmp_path, monkeypatch):
    for module in ("joining", "streams.stream"):
        monkeypatch.setattr(f"moindre.data.{module}.MOST_LEVELS", 10)
    frame = with_late_values([f"id{number}" for number in range(18)], missing="none")
    for source in each_stream(frame, tmp_path):
        assert len(md.lm("y ~ late", source).coef) == 19


def test_automatic_smooths_see_every_row(small_samples, tmp_path):
    frame = with_late_values(list(range(12)), missing=0).astype({"late": float}).assign(few=DATA.k)
    for source in each_stream(frame, tmp_path):
        assert smoothed_formula("y ~ .", open_rows(source)) == "y ~ s(x) + s(late) + few"


def test_a_killed_fit_leaves_no_copy_of_the_data(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    code = (
        "import sys, moindre; from moindre.data.streams import paths; paths._LARGE_BYTES = 0;"
        "fit = moindre.lm('y ~ x', sys.argv[1]); print(len(fit.residuals), flush=True); input()"
    )
    command = [sys.executable, "-c", code, written(tmp_path, "csv")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}, **pipes) as process:
        assert int(process.stdout.readline()) == len(DATA)
        process.kill()
    assert not list(scratch.iterdir())


def test_arrow_keeps_to_our_threads_while_it_reads(tmp_path, monkeypatch):
    from pyarrow import csv

    sizes, original, before = [], csv.read_csv, pa.cpu_count()
    monkeypatch.setattr(csv, "read_csv", lambda *arguments: sizes.append(pa.cpu_count()) or original(*arguments))
    monkeypatch.setattr("moindre.data.arrow_threads.asked_threads", lambda: 1)
    md.lm("y ~ x", written(tmp_path, "csv"))
    assert set(sizes) == {1}
    assert pa.cpu_count() == before

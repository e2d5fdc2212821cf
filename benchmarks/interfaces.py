"""Files, Dask and the estimators. Where the goal is below 1, the peer does only part of the job."""

import atexit
import shutil
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

import moindre as md
from benchmarks.harness import Contender, Workload
from benchmarks.simulated import linear, squared_error


def _folder():
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


def read_csv():
    rng, path = np.random.default_rng(0), _folder() / "table.csv"
    frame = linear(1_000_000, 8)[0].round(5).assign(g=rng.choice(["north", "south", "côte"], 1_000_000))
    frame.assign(day=pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=len(frame)), "D")).to_csv(
        path, index=False
    )
    peers = {"PyArrow": lambda: Contender(lambda: csv.read_csv(path), lambda _: 0)}
    return Workload("1,000,000 x 11", 0.67, Contender(lambda: md.read_table(path), lambda _: 0), peers)


def parquet_lm():
    folder, (train, test) = _folder(), linear(2_000_000, 24)
    for number in range(10):
        parquet.write_table(pa.table(train), folder / f"{number}.parquet")

    def read():
        return sum(batch.num_rows for path in folder.iterdir() for batch in parquet.ParquetFile(path).iter_batches())

    ours = Contender(lambda: md.lm("y ~ .", folder / "*.parquet"), lambda fit: squared_error(fit.predict(test), test.y))
    return Workload("20,000,000 x 24", 0.67, ours, {"PyArrow, reading alone": lambda: Contender(read, lambda _: 0)})


@cache
def _client():
    from distributed import Client

    return Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def _dask_glm(frame, test, is_binary, solver):
    from dask_glm.estimators import LinearRegression, LogisticRegression

    x, y = _client().persist([each.to_dask_array(lengths=True) for each in (frame.drop(columns="y"), frame.y)])
    model = (LogisticRegression if is_binary else LinearRegression)(solver=solver, lamduh=0.0)

    def error(fit):
        return squared_error(
            (fit.predict_proba if is_binary else fit.predict)(test.drop(columns="y").to_numpy()), test.y
        )

    return Contender(lambda: model.fit(x, y), error)


def dask(is_binary):
    import dask.dataframe as dd

    train, test = linear(2_000_000, 24, is_binary)
    frame = _client().persist(dd.from_delayed(_client().scatter([train[at::16] for at in range(16)]), train[:0]))
    fit = partial(md.glm, "y ~ .", frame, "binomial") if is_binary else partial(md.lm, "y ~ .", frame)
    peers = {f"dask-glm {solver}": partial(_dask_glm, frame, test, is_binary, solver) for solver in ("lbfgs", "newton")}
    return Workload(
        "2,000,000 x 24", 2, Contender(fit, lambda model: squared_error(model.predict(test), test.y)), peers
    )


def estimator(name, fitter, is_frame):
    from moindre import sklearn

    train, test = linear(10_000, 10, name.endswith("Classifier"))
    x, y, new = train.drop(columns="y"), train.y, test.drop(columns="y")
    x, y, new = (x, y, new) if is_frame else (x.to_numpy(), y.to_numpy(), new.to_numpy())
    ours = Contender(
        lambda: getattr(sklearn, name)().fit(x, y), lambda model: squared_error(model.fit_.predict(new), test.y)
    )
    bare = Contender(lambda: fitter(x, y), lambda fit: squared_error(fit.predict(new), test.y))
    return Workload("10,000 x 10", 0.91, ours, {"the fitter itself": lambda: bare})


WORKLOADS = {
    "read-csv": read_csv,
    "parquet-lm": parquet_lm,
    "estimator-lm": partial(estimator, "LinearRegressor", md.lm, False),
    "estimator-lm-frame": partial(estimator, "LinearRegressor", md.lm, True),
    "estimator-glm": partial(estimator, "GLMClassifier", partial(md.glm, family="binomial"), False),
    "estimator-lasso": partial(estimator, "GlmnetRegressor", md.cv_glmnet, True),
    "dask-lm": partial(dask, False),
    "dask-glm": partial(dask, True),
}

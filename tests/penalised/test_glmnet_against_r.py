"""Against glmnet run to convergence. `glmnet.R` recorded the answers."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import moindre as md

RECORDED = Path(__file__).parents[1] / "recorded"
CASES = [json.loads(line) for line in (RECORDED / "glmnet.jsonl").read_text().splitlines()]


@cache
def table(name):
    return md.read_table(RECORDED / "data" / f"glmnet_{name}.csv")


def cases(kind):
    chosen = [case for case in CASES if case["kind"] == kind]
    names = ["-".join([c["data"], c["family"], c.get("measure", ""), *dict(c["options"])]) for c in chosen]
    return pytest.mark.parametrize("case", chosen, ids=names)


def arguments(case):
    data, options = table(case["data"]), dict(case["options"])
    if "weights" in options:
        o = data.o.to_numpy()
        options |= {"weights": data.w, "offset": np.c_[o, 0 * o, -o] if case["family"] == "multinomial" else o}
    if "penalty_factor" in options:
        options["penalty_factor"] = [np.inf if each > 1e300 else each for each in options["penalty_factor"]]
    return data.filter(regex="^V").to_numpy(), data[case["family"]], options


def comparable(links, family):
    """Only differences between the classes' predictors are determined."""
    return links - links.mean(axis=1, keepdims=True) if family == "multinomial" else links


@cases("path")
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def test_path(case, storage):
    x, y, options = arguments(case)
    fit = md.glmnet(storage(x), y, case["family"], **options)
    assert fit.lambdas[1] == pytest.approx(case["top"], rel=1e-6)
    assert len(fit.lambdas) == case["length"]
    assert fit.glance().null_deviance == pytest.approx(case["null_deviance"], rel=1e-6)
    np.testing.assert_allclose(fit.dev_ratio[case["steps"]], case["dev_ratio"], atol=1e-4)
    found = fit.predict(
        storage(x[:8]), "link", s=case["s"], offset=options["offset"][:8] if "offset" in options else None
    )
    truth = np.reshape(case["links"], found.shape, order="F")
    error = np.abs(comparable(found - truth, case["family"])).max()
    assert error <= max(case["default_error"], 1e-5), "further from the exact solution than glmnet's default"


@cases("cv")
def test_cross_validation(case):
    x, y, options = arguments(case)
    folds = np.arange(len(y)) % case["folds"]
    options |= {"lambda_": case["lambdas"], "foldid": folds, "measure": case["measure"], "thresh": 1e-14}
    fit = md.cv_glmnet(x, y, case["family"], **options)
    np.testing.assert_allclose(fit.cvm, case["cvm"], rtol=1e-5)
    np.testing.assert_allclose(fit.cvsd, case["cvsd"], rtol=1e-4)
    assert [fit.lambda_min, fit.lambda_1se] == pytest.approx(case["chosen"])
    held = fit.out_of_fold(case["lambdas"][2], type="link")[:4]
    np.testing.assert_allclose(
        comparable(held - np.reshape(case["held"], held.shape, order="F"), case["family"]), 0, atol=1e-5
    )

"""adelie, which needs an environment of its own: python -m benchmarks.adelie_peer ROWS COLUMNS FAMILY path|cv"""

import json
import sys
from dataclasses import astuple

import adelie
import numpy as np
from scipy.special import expit

from benchmarks.harness import Contender, measure
from benchmarks.simulated import matrices, squared_error

n_rows, n_columns, family, job = int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:]
x, y, test_x, test_y = matrices(n_rows, n_columns, family)
centre, scale = x.mean(axis=0), x.std(axis=0)
x, test_x = np.asfortranarray((x - centre) / scale), (test_x - centre) / scale
options = {"min_ratio": 0.01 if n_rows < n_columns else 1e-4, "progress_bar": False}


def run():
    glm = getattr(adelie.glm, family)(y.copy())
    path = adelie.grpnet(x, glm, adev_tol=0.999, ddev_tol=1e-5, **options)
    if job == "cv":
        adelie.cv_grpnet(x, glm, n_folds=10, seed=0, **options)
    return path


def error(path):
    eta = test_x @ path.betas.T + path.intercepts
    return min(squared_error(each, test_y) for each in (expit(eta) if family == "binomial" else eta).T)


print(json.dumps(astuple(measure(Contender(run, error)))))

"""A fit of every kind. Run this when a format version is released: it writes the files that later ones must open."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import moindre as md
from moindre.models.storage.schema import VERSION

FOLDER = Path(__file__).parent / "models"
DATA = pd.read_csv(Path(md.__file__).parent / "datasets" / "iris.csv").set_axis(list("abcdg"), axis=1)
DATA = DATA.assign(k=np.arange(150) % 4, o=pd.Categorical(np.arange(150) % 3, ordered=True), row=np.arange(150.0))
DATA["t"] = pd.date_range("2020-01-01", periods=150, freq="7h", tz="Asia/Tokyo")
DATA["clock"] = pd.Timestamp("2020-01-10")
DATA["text"] = "2020-01-30"
NEW = DATA[::25]
WIDE = np.sin(np.arange(40 * 400).reshape(40, 400) ** 1.5)
TRANSFORMS = """a ~ poly(b, 2) + ns(c, 3) + bs(d, 4) + scale(row) + o + relevel(factor(k), "2")
    + cut(b, c(-Inf, 3, Inf))
    + interaction(k > 1, o, drop = TRUE) + ifelse(g < "u", -(c - 1), 0) + cbind(log(c), sqrt(d))"""
FITS = {
    "lm": lambda: md.lm(TRANSFORMS, DATA, weights="row"),
    "lm-collinear": lambda: md.lm("a ~ b + I(b + 1e-5 * c) + I(2 * b) + offset(d)", DATA),
    "lm-dates": lambda: md.lm("a ~ I(t > clock) + I(t > text) + factor(pmin(t, as.Date('2020-01-02')))", DATA),
    "glm": lambda: md.glm("(a > 5.8) ~ b + g", DATA, "binomial", "probit"),
    "glm-separated": lambda: md.glm('(g == "setosa") ~ c', DATA, "binomial"),
    "glm-poisson": lambda: md.glm("k ~ b", DATA, "quasipoisson"),
    "glm-inverse-gaussian": lambda: md.glm("a ~ b", DATA, "inverse_gaussian"),
    "glmnet": lambda: md.glmnet("g ~ a + b + c", DATA, "multinomial", nlambda=5),
    "glmnet-wide": lambda: md.glmnet(WIDE, WIDE[:, 0], lambda_=0.3),
    "cv_glmnet": lambda: md.cv_glmnet("a ~ b + c + g", DATA, alpha=0.5, nlambda=10),
    "gam": lambda: md.gam(
        'a ~ s(b, by = g, bs = "cr", k = 4) + te(c, row, k = 3) + s(o, bs = "re")', DATA, method="REML"
    ),
    "gam-gamma": lambda: md.gam("a ~ s(b, d, k = 8) + s(c, k = 5)", DATA, "gamma", "log", method="ML"),
    "ppr": lambda: md.ppr("cbind(a, b) ~ c + d + g", DATA, "auto", 2),
    "neuralnet": lambda: md.neuralnet("g ~ a + b + c + o", DATA, (3, 2), validation=0.2, l2=0.01),
    "neuralnet-images": lambda: md.neuralnet(WIDE, WIDE[:, 0] > 0, 0).for_images("pixels", (20, 20)),
    "gradient_descent": lambda: md.gradient_descent("a ~ b", DATA, iterations=5),
    "perceptron": lambda: md.perceptron('(g == "setosa") ~ a + b', DATA),
}


def new_rows(name):
    return WIDE[:6] if name.endswith(("wide", "images")) else NEW


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    (folder := FOLDER / f"version-{VERSION}").mkdir(parents=True)
    for name, fitter in FITS.items():
        fitter().save(folder / f"{name}.moindre")

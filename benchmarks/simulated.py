"""Seeded data for the workloads."""

import numpy as np
import pandas as pd

TEST_ROWS = 2_000


def linear(n_rows, n_columns, binary=False, correlation=0.3, levels=0, seed=0):
    """Training and test frames: correlated Gaussian columns, up to 20 true slopes, and a signal-to-noise ratio of 2."""
    rng = np.random.default_rng(seed)
    total = n_rows + TEST_ROWS
    x = rng.standard_normal((n_columns, total))
    x *= np.sqrt(1 - correlation)
    x += np.sqrt(correlation) * rng.standard_normal(total)
    frame = pd.DataFrame(x.T, columns=[f"x{number}" for number in range(1, n_columns + 1)])
    signal = rng.standard_normal(min(n_columns, 20)) @ x[:20]
    if levels:
        codes = rng.integers(levels, size=total)
        frame["g"] = pd.Categorical.from_codes(codes, [f"g{number:04}" for number in range(levels)])
        signal += rng.standard_normal(levels)[codes]
    signal *= np.sqrt(2) / signal.std()
    noise = rng.logistic(size=total) if binary else rng.standard_normal(total)
    frame["y"] = (signal + noise > 0).astype(float) if binary else signal + noise
    return frame[:n_rows].copy(), frame[n_rows:].reset_index(drop=True)


def matrices(n_rows, n_columns, family="gaussian", correlation=0.3, density=None, order="C"):
    """x, y, and the same for testing."""
    rng = np.random.default_rng(1)
    if density:
        from scipy import sparse

        x = sparse.random_array((n_rows + TEST_ROWS, n_columns), density=density, format="csr", rng=rng)
        signal = x[:, :2000] @ rng.standard_normal(2000)
        y = signal * np.sqrt(2) / signal.std() + rng.standard_normal(len(signal))
        return x[:n_rows].tocsc(), y[:n_rows], x[n_rows:], y[n_rows:]
    frame = pd.concat(linear(n_rows, n_columns, family == "binomial", correlation))
    x, y = frame.drop(columns="y").to_numpy(), frame.y.to_numpy()
    if family == "multinomial":
        y = (x[:, :20] @ rng.normal(0, 0.3, (20, 5)) + rng.gumbel(size=(len(x), 5))).argmax(axis=1).astype(float)
    return np.array(x[:n_rows], order=order), y[:n_rows], x[n_rows:], y[n_rows:]


def ridge_functions(n_rows):
    """Training and test frames: three curves, each of its own projection of ten columns."""
    rng = np.random.default_rng(0)
    x, directions = rng.standard_normal((n_rows + TEST_ROWS, 10)), rng.standard_normal((10, 3))
    first, second, third = (x @ (directions / np.linalg.norm(directions, axis=0))).T
    frame = pd.DataFrame(x).add_prefix("x")
    frame["y"] = rng.normal(np.sin(2 * first) + second**2 / 2 + np.tanh(2 * third), 0.3)
    return frame[:n_rows].copy(), frame[n_rows:]


def squared_error(predicted, y):
    return np.mean((np.ravel(predicted) - np.ravel(y)) ** 2)

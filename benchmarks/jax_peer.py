"""A multilayer perceptron in JAX, with one compiled `scan` for each epoch."""

from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import optax


def trainer(sizes, activation, batch_size, epochs, rate):
    """Gives fit(x, y) and predict(params, x). Several outputs are classes."""
    optimiser, activate = optax.adam(rate), getattr(jax.nn, activation)

    def predict(params, x):
        for weights, bias in params[:-1]:
            x = activate(x @ weights + bias)
        return x @ params[-1][0] + params[-1][1]

    def loss(params, x, y):
        if sizes[-1] > 1:
            return optax.softmax_cross_entropy_with_integer_labels(predict(params, x), y).mean()
        return optax.l2_loss(predict(params, x)[:, 0], y).mean()

    @jax.jit
    def epoch(state, x, y, batches):
        def step(state, rows):
            updates, moments = optimiser.update(jax.grad(loss)(state[0], x[rows], y[rows]), state[1])
            return (optax.apply_updates(state[0], updates), moments), None

        return jax.lax.scan(step, state, batches)[0]

    def fit(x, y):
        rng, x, y = np.random.default_rng(0), jnp.asarray(x), jnp.asarray(y)
        params = [
            (rng.normal(0, (2 / sum(shape)) ** 0.5, shape).astype(np.float32), np.zeros(shape[1], np.float32))
            for shape in pairwise(sizes)
        ]
        state, used = (params, optimiser.init(params)), len(x) // batch_size * batch_size
        for _ in range(epochs):
            state = epoch(state, x, y, rng.permutation(len(x))[:used].reshape(-1, batch_size))
        return jax.block_until_ready(state[0])

    return fit, predict

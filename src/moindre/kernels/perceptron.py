"""The perceptron's rule. `params` is minus the threshold, and then the weights."""

from numba import uintp

from moindre.core.arrays import Array
from moindre.kernels.compiling import kernel

_NUMBERS_PER_CALL = 200_000_000


@kernel
def _is_wrong(x: Array, y: Array, row: int, params: Array) -> bool:
    score = 0.0
    for j in range(uintp(x.shape[1])):
        score += params[j + uintp(1)] * x[row, j]
    return (score + params[0] > 0) != (y[row] > 0)  # type: ignore[no-any-return]


@kernel
def mistakes(x: Array, y: Array, params: Array, most: int) -> int:
    """It stops counting at `most`."""
    count = 0
    for row in range(len(y)):
        count += _is_wrong(x, y, row, params)
        if count == most:
            break
    return count


@kernel
def visit(
    x: Array, y: Array, params: Array, bias: float, best: Array, record: Array, updates: Array, at: Array
) -> None:
    """Goes on through an epoch, and fills `updates` with the rows that it gets wrong.

    `best` is the pocket of Gallant (1990). `record` is its mistakes, the run of right answers that earns weights a
    count of their own mistakes, and by how much each count raises that. `at` is the next row, the number of updates
    and the present run. A call cannot be interrupted, so it returns after a few long counts.
    """
    first, count, run = at[0], at[1], at[2]
    counts_left = _NUMBERS_PER_CALL // x.size + 1
    for row in range(first, len(y)):
        if not counts_left:
            at[0], at[1], at[2] = row, count, run
            return
        if not _is_wrong(x, y, row, params):
            run += 1
            continue
        if run >= record[1]:
            record[1] += record[2]
            counts_left -= 1
            found = mistakes(x, y, params, record[0])
            if found < record[0]:
                record[0] = found
                for j in range(len(params)):
                    best[j] = params[j]
        error = 1.0 if y[row] > 0 else -1.0
        params[0] += error * bias
        for j in range(uintp(x.shape[1])):
            params[j + uintp(1)] += error * x[row, j]
        updates[count], count, run = row, count + 1, 0
    at[0], at[1], at[2] = len(y), count, run

"""The perceptron's rule. `params` is minus the threshold, and then the weights."""

from numba import uintp

from moindre.core.arrays import Array
from moindre.kernels.compiling import kernel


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
def epoch(x: Array, y: Array, params: Array, bias: float, best: Array, record: Array, updates: Array) -> int:
    """Visits every row, and gives how many of `updates` it filled with the rows that it got wrong.

    `best` is the pocket of Gallant (1990). `record` is its mistakes, the run of right answers that earns weights a
    count of their own mistakes, and by how much each count raises that.
    """
    count, run = 0, 0
    for row in range(len(y)):
        if not _is_wrong(x, y, row, params):
            run += 1
            continue
        if run >= record[1]:
            record[1] += record[2]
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
    return count

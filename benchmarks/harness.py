"""Times contenders on the same data in the same run, and runs those written in R."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

SECONDS = 1.5


@dataclass
class Contender:
    """`run` is timed. `error` is given its result, and measures it on held-out rows."""

    run: Callable
    error: Callable


@dataclass
class InR:
    """The same in R, where the workload's tables are frames of the same names, and the result is `m`."""

    run: str
    error: str
    setup: str = ""

    def measure(self, tables):
        rscript = shutil.which("Rscript")
        if rscript is None:
            raise ImportError("Rscript is not on the PATH")
        with tempfile.TemporaryDirectory() as folder:
            loads = [_export(name, table, Path(folder)) for name, table in tables.items()]
            script = Path(folder) / "peer.R"
            script.write_text("\n".join([*loads, self.setup, _R_TIMER % (self.run, SECONDS, self.error)]))
            return _timing_of([rscript, script])


@dataclass
class InOtherPython:
    """A module of this package, run by the interpreter that an environment variable names. It prints a `Timing`."""

    variable: str
    arguments: list[str]

    def measure(self, tables):
        if self.variable not in os.environ:
            raise ImportError(f"{self.variable} is not set")
        return _timing_of([os.environ[self.variable], "-m", *self.arguments])


@dataclass
class Workload:
    shape: str
    goal: float | None
    ours: Contender
    peers: dict[str, Callable[[], Contender] | InR | InOtherPython]  # a missing peer fails only itself
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    input_bytes: int = 0  # given where the memory bound applies


@dataclass
class Timing:
    first: float
    median: float
    error: float


def measure(contender):
    times = []
    with warnings.catch_warnings(action="ignore"):
        while len(times) < 2 or (sum(times[1:]) < SECONDS and len(times) < 3000) or (len(times) < 4 and times[-1] < 3):
            start = time.perf_counter()
            result = contender.run()
            times.append(time.perf_counter() - start)
        return Timing(times[0], statistics.median(times[1:]), float(contender.error(result)))


def peak_memory(contender):
    """The most bytes that Python and NumPy hold at once beyond the input."""
    tracemalloc.start()
    with warnings.catch_warnings(action="ignore"):
        contender.run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _timing_of(command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise ImportError(done.stderr.strip().splitlines()[-1])
    return Timing(*json.loads(done.stdout.splitlines()[-1]))


def _export(name, table, folder):
    """Writes the table as raw doubles, and gives the R that reads it."""
    factors = [column for column in table if isinstance(table[column].dtype, pd.CategoricalDtype)]
    numbers = table.assign(**{column: table[column].cat.codes for column in factors})
    numbers.to_numpy(np.float64).T.tofile(folder / name)
    read = f'readBin("{(folder / name).as_posix()}", "double", {table.size})'
    lines = [
        f"{name} <- as.data.frame(matrix({read}, {len(table)}))",
        f'names({name}) <- scan(text = "{" ".join(table.columns)}", what = "", quiet = TRUE)',
    ]
    return "\n".join(lines + [f"{name}${column} <- factor({name}${column})" for column in factors])


_R_TIMER = """
run <- function() { %s }
times <- c()
while (length(times) < 2 || (sum(times[-1]) < %s && length(times) < 3000)) {
  start <- Sys.time(); m <- run(); times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  if (times[1] > 10) times <- c(times, times)
}
cat(sprintf("\\n[%%.9g, %%.9g, %%.9g]\\n", times[1], median(times[-1]), { %s }))
"""

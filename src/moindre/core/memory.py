"""Refuses, before it starts, work that the machine's memory cannot hold."""

import os
from pathlib import Path

from moindre.core.errors import DataError

# Loading takes room for the pieces, the joined columns, and a model's own copy.
_COPIES = 3


def memory_limit() -> float:
    """The machine's, or where they are lower its container's or this process's. Infinite if the system will not say."""
    if not hasattr(os, "sysconf"):
        return float("inf")
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    for file in map(Path, ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")):
        if os.access(file, os.R_OK) and (text := file.read_text().strip()).isdecimal():
            limits.append(int(text))
    return min(limit for limit in limits if limit > 0)


def check_room(n_bytes: float) -> None:
    if _COPIES * n_bytes > (limit := memory_limit()):
        raise DataError(
            f"This needs its rows in memory, which would take about {_COPIES * n_bytes / 1e9:.3g} GB of the "
            f"{limit / 1e9:.3g} GB here. Use a sample, or fewer columns. lm, glm, gam and tall elastic nets read their "
            "rows in pieces, if weights and offsets are given as columns."
        )

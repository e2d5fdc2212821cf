"""Runs moindre beside its peers and prints the ratios: python -m benchmarks [WORKLOAD ...]"""

import argparse
import fnmatch

from benchmarks import additive, interfaces, linear, neural, penalised, pursuit
from benchmarks.harness import measure, peak_memory
from benchmarks.results import HEADER, Result, draw

WORKLOADS = (
    linear.WORKLOADS
    | penalised.WORKLOADS
    | additive.WORKLOADS
    | pursuit.WORKLOADS
    | neural.WORKLOADS
    | interfaces.WORKLOADS
)


def show(name, timing):
    print(
        f"  {name:<22}{timing.median * 1e3:>12,.3f} ms   first call {timing.first * 1e3:>10,.1f} ms"
        f"   test error {timing.error:.6f}",
        flush=True,
    )


def run(name, skipped):
    workload = WORKLOADS[name]()
    print(f"{name} ({workload.shape})")
    ours, peers = measure(workload.ours), {}
    show("moindre", ours)
    for peer, entry in workload.peers.items():
        if any(fnmatch.fnmatch(peer, pattern) for pattern in skipped):
            continue
        try:
            peers[peer] = measure(entry()) if callable(entry) else entry.measure(workload.tables)
            show(peer, peers[peer])
        except ImportError as error:
            print(f"  {peer:<22}missing: {error}")
    memory = ""
    if workload.input_bytes:
        memory = f"{peak_memory(workload.ours) / 1e6:,.0f} of {workload.input_bytes / 4e6 + 100:,.0f}"
    fastest = min(peers, key=lambda peer: peers[peer].median, default="")
    return Result(name, workload.shape, workload.goal, ours, fastest, peers.get(fastest), memory)


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Workloads: {', '.join(WORKLOADS)}")
    parser.add_argument("workloads", nargs="*", default=["*"], help="names or patterns, such as 'lm-*'")
    parser.add_argument("--skip", action="append", default=[], help="a peer to leave out, or a pattern")
    parser.add_argument("--chart", help="draw the ratios to this file")
    options = parser.parse_args()
    names = [name for name in WORKLOADS if any(fnmatch.fnmatch(name, pattern) for pattern in options.workloads)]
    results = [run(name, options.skip) for name in names]
    print("", HEADER, *map(Result.row, results), sep="\n")
    if options.chart:
        draw(results, options.chart)


if __name__ == "__main__":
    main()

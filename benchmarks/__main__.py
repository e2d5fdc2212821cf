"""Runs moindre beside its peers and prints the ratios: python -m benchmarks [WORKLOAD ...]"""

import argparse
import fnmatch

from benchmarks import additive, interfaces, linear, neural, penalised, pursuit
from benchmarks.harness import measure, peak_memory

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
    if workload.input_bytes:
        bound = workload.input_bytes / 4e6 + 100
        print(
            f"  peak memory above the input: {peak_memory(workload.ours) / 1e6:,.0f} MB; the bound is {bound:,.0f} MB"
        )
    if peers:
        fastest = min(peers, key=lambda peer: peers[peer].median)
        ratio = peers[fastest].median / ours.median
        verdict = (
            "" if workload.goal is None else f"; goal {workload.goal}x {'met' if ratio >= workload.goal else 'MISSED'}"
        )
        print(f"  {ratio:.2f}x {fastest}{verdict}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Workloads: {', '.join(WORKLOADS)}")
    parser.add_argument("workloads", nargs="*", default=["*"], help="names or patterns, such as 'lm-*'")
    parser.add_argument("--skip", action="append", default=[], help="a peer to leave out, or a pattern")
    options = parser.parse_args()
    for name in WORKLOADS:
        if any(fnmatch.fnmatch(name, pattern) for pattern in options.workloads):
            run(name, options.skip)


if __name__ == "__main__":
    main()

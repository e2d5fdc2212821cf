"""The table and the chart of a run, as the manual shows them."""

from typing import NamedTuple

from benchmarks.harness import Timing

HEADER = """\
| Workload | Rows x columns | Ours, ms | Fastest peer, ms | Ratio | Goal | Error: ours, peer's | Memory, MB |
|---|---|---|---|---|---|---|---|"""


class Result(NamedTuple):
    name: str
    shape: str
    goal: float | None
    ours: Timing
    peer_name: str
    peer: Timing | None
    memory: str

    @property
    def ratio(self):
        return self.peer.median / self.ours.median

    @property
    def is_missed(self):
        return self.goal is not None and self.ratio < self.goal

    def row(self):
        against = ["", "", ""]
        if self.peer:
            goal = "" if self.goal is None else f"{self.goal:g}x" + ", **missed**" * self.is_missed
            against = [
                f"{self.peer_name} {milliseconds(self.peer.median)}",
                f"{self.ratio:.{1 + (self.ratio < 2.2)}f}x",
                goal,
            ]
        errors = ", ".join(f"{each.error:.4f}" for each in (self.ours, self.peer) if each and each.error > 0)
        cells = [f"`{self.name}`", self.shape, milliseconds(self.ours.median), *against, errors, self.memory]
        return f"| {' | '.join(cells)} |"


def milliseconds(seconds):
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def draw(results, path):
    """Only where the peer does the whole job too."""
    from matplotlib.figure import Figure

    results = [each for each in results if each.peer and (each.goal or 1) >= 1]
    figure = Figure((7.5, 0.19 * len(results) + 1.2), layout="constrained")
    axes, places = figure.subplots(), range(len(results))
    colours = ["#c4342d" if each.is_missed else "#33506b" for each in results]
    axes.barh(places, [each.ratio - 1 for each in results], 0.66, left=1, color=colours)
    axes.plot([each.goal for each in results], places, "|", color="#e0a100", markersize=11, markeredgewidth=2)
    for at, each in enumerate(results):
        axes.text(
            1.04 * max(each.ratio, each.goal or 1), at, f"{each.ratio:.1f}x {each.peer_name}", va="center", fontsize=7
        )
    axes.set(xscale="log", xlim=(0.8, 99), ylim=(len(results) - 0.4, -0.6), xlabel="Times as fast as the fastest peer")
    axes.set_xticks(ticks := [1, 2, 5, 10, 20, 50], map(str, ticks))
    axes.set_yticks(places, [each.name for each in results], fontsize=8)
    axes.set_title("Yellow: the goal. Red: short of it", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)

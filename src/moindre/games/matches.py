"""Players against each other."""

from collections.abc import Callable
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from moindre.core.errors import OptionError, check_count
from moindre.core.progress import Progress
from moindre.games.players import AdaptiveMarkovPlayer, CyclePlayer, MarkovPlayer, NeuralPlayer, Player
from moindre.games.rules import outcome

if TYPE_CHECKING:
    import pandas as pd

# Each takes the number of moves, the memory and a seed.
PLAYERS: dict[str, Callable[[int, int, int], Player]] = {
    "neural": lambda moves, memory, seed: NeuralPlayer(moves, memory, False, seed),
    "draw-as-loss": lambda moves, memory, seed: NeuralPlayer(moves, memory, True, seed),
    "adaptive": lambda moves, _, seed: AdaptiveMarkovPlayer(moves, seed),
    "markov": lambda moves, _, seed: MarkovPlayer(moves, seed),
    "cycle": lambda moves, _, seed: CyclePlayer((), moves),
    "pairs": lambda moves, _, seed: CyclePlayer(sorted([*range(moves)] * 2), moves),
    "uniform": lambda moves, _, seed: Player(moves, seed),
}


def match(first: Player, second: Player, rounds: int = 1000) -> float:
    """The first player's wins less its losses, per round."""
    check_count("rounds", rounds)
    if first.moves != second.moves:
        raise OptionError(f"One player has {first.moves} moves, and the other {second.moves}.")
    if (
        isinstance(first, Player)
        and isinstance(second, Player)
        and type(first) is not CyclePlayer
        and first.draws_like(second)
    ):
        raise OptionError("These players have one seed, and would always make the same move. Give each its own.")
    net = 0
    for _ in range(rounds):
        own, other = first.move(), second.move()
        first.observe(own, other)
        second.observe(other, own)
        net += outcome(own, other, first.moves)
    return net / rounds


def tournament(moves: int = 3, memory: int = 5, rounds: int = 1000, matches: int = 5, seed: int = 0) -> "pd.DataFrame":
    """The net score per round of each row's player against each column's, as a mean over fresh matches."""
    import pandas as pd

    check_count("matches", matches)
    check_count("seed", seed, 0)
    makers, scores = list(PLAYERS.values()), np.diag(np.full(len(PLAYERS), np.nan))
    pairs, rng = list(combinations(range(len(makers)), 2)), np.random.default_rng(seed)
    with Progress("tournament", len(pairs)) as progress:
        for first, second in pairs:
            seeds = rng.integers(2**32, size=(matches, 2)).tolist()
            results = [
                match(makers[first](moves, memory, a), makers[second](moves, memory, b), rounds) for a, b in seeds
            ]
            scores[first, second] = np.mean(results)
            scores[second, first] = 0.0 - scores[first, second]
            progress.advance(1)
    return pd.DataFrame(scores, list(PLAYERS), list(PLAYERS))

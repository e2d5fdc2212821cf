"""Rock, paper, scissors, and players that learn it."""

from moindre.games.matches import match, tournament
from moindre.games.players import AdaptiveMarkovPlayer, CyclePlayer, MarkovPlayer, NeuralPlayer, Player
from moindre.games.rules import MOVES, outcome

__all__ = [
    "MOVES",
    "AdaptiveMarkovPlayer",
    "CyclePlayer",
    "MarkovPlayer",
    "NeuralPlayer",
    "Player",
    "match",
    "outcome",
    "tournament",
]

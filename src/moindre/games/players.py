"""The players. Each has `move()`, and `observe(own, other)` to tell it how the round went."""

from collections import deque
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import OptionError, check_count
from moindre.games.rules import check_moves, outcome

MAX_MEMORY = 1_000


class Player:
    """Plays at random, which no opponent can exploit."""

    def __init__(self, moves: int = 3, seed: int = 0) -> None:
        check_moves(moves)
        check_count("seed", seed, 0)
        # Two kinds of player with one seed must not make the same draws.
        self.moves, self._rng = moves, np.random.default_rng([seed, *type(self).__name__.encode()])

    def move(self) -> int:
        """Its next move, from 0."""
        return int(self._rng.integers(self.moves))

    def observe(self, own: int, other: int) -> None:
        """Tells it both moves of the round."""
        check_moves(self.moves, own, other)

    def draws_like(self, other: "Player") -> bool:
        return self._rng.bit_generator.state == other._rng.bit_generator.state

    def _best(self, scores: Array) -> int:
        """Ties are broken at random."""
        values = scores.tolist()
        best = [move for move, value in enumerate(values) if value == max(values)]
        return best[int(self._rng.random() * len(best))]


class NeuralPlayer(Player):
    """The tapped-delay network of Niklasson, Engström and Johansson (2001), in B. Auder's variant.

    Its inputs are the opponent's last `memory` moves, one-hot, and it plays the largest of one output per move. The
    active weights of the move played then gain one after a win, and lose one after a loss.
    """

    def __init__(self, moves: int = 3, memory: int = 5, draw_is_loss: bool = False, seed: int = 0) -> None:
        super().__init__(moves, seed)
        check_count("memory", memory)
        if memory > MAX_MEMORY:
            raise OptionError(f"memory is limited to {MAX_MEMORY:,} moves.")
        self.weights = np.zeros((memory, moves, moves))  # by delay, the opponent's move then, and output
        self._draw, self._recent = -1 if draw_is_loss else 0, deque[int](maxlen=memory)

    def _active(self) -> tuple[Array, Array]:
        return np.arange(len(self._recent)), np.array(self._recent, np.intp)

    def move(self) -> int:
        return self._best(self.weights[self._active()].sum(axis=0))

    def observe(self, own: int, other: int) -> None:
        reward = outcome(own, other, self.moves) or self._draw
        self.weights[(*self._active(), own)] += reward
        self._recent.appendleft(other)


class MarkovPlayer(Player):
    """Follows a fixed chain: row i of `transitions` gives the chances of its next move after its own move i.

    Without `transitions`, the rows are drawn at random.
    """

    def __init__(self, moves: int | None = None, seed: int = 0, *, transitions: Any = None) -> None:
        super().__init__(moves or (len(transitions) if isinstance(transitions, Sized) else 3), seed)
        size = self.moves
        try:
            chances = self._rng.dirichlet(np.ones(size), size) if transitions is None else np.array(transitions, float)
        except (TypeError, ValueError):
            chances = np.empty(0)
        if chances.shape != (size, size) or (chances < 0).any() or not np.allclose(chances.sum(axis=1), 1, atol=0.011):
            raise OptionError(f"transitions must be {size} rows of {size} chances, each row adding up to one.")
        self.transitions = chances / chances.sum(axis=1, keepdims=True)
        self._last: int | None = None

    def move(self) -> int:
        if self._last is None:
            return super().move()
        return int(self.transitions[self._last, :-1].cumsum().searchsorted(self._rng.random(), "right"))

    def observe(self, own: int, other: int) -> None:
        super().observe(own, other)
        self._last = own


class AdaptiveMarkovPlayer(Player):
    """Counts how the opponent's moves follow one another, and plays the move with the best expected score."""

    def __init__(self, moves: int = 3, seed: int = 0) -> None:
        super().__init__(moves, seed)
        self.counts = np.zeros((moves, moves))
        self._payoffs = np.array([[outcome(own, other, moves) for other in range(moves)] for own in range(moves)])
        self._last: int | None = None

    def move(self) -> int:
        return super().move() if self._last is None else self._best(self._payoffs @ self.counts[self._last])

    def observe(self, own: int, other: int) -> None:
        super().observe(own, other)
        if self._last is not None:
            self.counts[self._last, other] += 1
        self._last = other


class CyclePlayer(Player):
    """Repeats a pattern: by default, each move in turn."""

    def __init__(self, pattern: Sequence[int] = (), moves: int = 3) -> None:
        super().__init__(moves)
        if not isinstance(pattern, Sized):
            raise OptionError(f"A pattern is a list of moves, not {pattern!r}.")
        check_moves(moves, *pattern)
        self._pattern = deque(pattern if len(pattern) else range(moves))

    def move(self) -> int:
        return self._pattern[0]

    def observe(self, own: int, other: int) -> None:
        super().observe(own, other)
        self._pattern.rotate(-1)

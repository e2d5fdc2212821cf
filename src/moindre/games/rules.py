"""The moves, and which beats which."""

from moindre.core.errors import OptionError

MOVES = {3: ("rock", "paper", "scissors"), 5: ("rock", "lizard", "Spock", "scissors", "paper")}
# How far on, around the cycle, lie the moves that a move beats.
_BEATEN = {3: (2,), 5: (1, 3)}


def check_moves(moves: int, *played: int) -> None:
    if not hasattr(moves, "__index__") or moves not in MOVES:
        raise OptionError(f"A game has 3 or 5 moves, not {moves!r}.")
    for move in played:
        if not hasattr(move, "__index__") or not 0 <= move < moves:
            raise OptionError(f"A move is a whole number from 0 to {moves - 1}, not {move!r}.")


def outcome(own: int, other: int, moves: int = 3) -> int:
    """1 for a win, 0 for a draw and -1 for a loss."""
    check_moves(moves, own, other)
    return 0 if own == other else 1 if (int(other) - int(own)) % moves in _BEATEN[moves] else -1

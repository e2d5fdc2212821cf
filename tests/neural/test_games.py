"""Rock, paper, scissors."""

import numpy as np
import pytest

import moindre as md
from moindre.games import AdaptiveMarkovPlayer, CyclePlayer, MarkovPlayer, NeuralPlayer, Player, match, outcome


def test_the_rules():
    assert [outcome(1, 0), outcome(2, 1), outcome(0, 2), outcome(0, 1), outcome(2, 2)] == [1, 1, 1, -1, 0]
    assert [outcome(0, other, 5) for other in range(5)] == [0, 1, -1, 1, -1]
    assert all(outcome(a, b, 5) == -outcome(b, a, 5) for a in range(5) for b in range(5))


@pytest.mark.parametrize(("draw_is_loss", "after_draw"), [(False, 0), (True, -1)])
def test_only_the_active_weights_of_the_move_played_change(draw_is_loss, after_draw):
    player, expected = NeuralPlayer(memory=2, draw_is_loss=draw_is_loss), np.zeros((2, 3, 3))
    for own, other in [(0, 2), (1, 0), (0, 1), (2, 2)]:
        player.observe(own, other)
    expected[0, 2, 1], expected[[0, 1], [0, 2], 0], expected[[0, 1], [1, 0], 2] = 1, -1, after_draw
    np.testing.assert_array_equal(player.weights, expected)


@pytest.mark.parametrize(
    ("opponent", "plain", "draw_as_loss"),
    [
        (lambda seed: CyclePlayer(), 0.967, 0.990),
        # Each pair of moves beats the next.
        (lambda seed: CyclePlayer([0, 0, 2, 2, 1, 1]), 0.830, 0.983),
        (lambda seed: MarkovPlayer(seed=seed), 0.322, 0.359),
        (lambda seed: Player(seed=seed), 0.0, 0.01),
    ],
)
def test_published_scores(opponent, plain, draw_as_loss):
    for draw_is_loss, expected in ((False, plain), (True, draw_as_loss)):
        scores = [match(NeuralPlayer(draw_is_loss=draw_is_loss, seed=seed), opponent(seed)) for seed in range(30)]
        assert np.mean(scores) == pytest.approx(expected, abs=0.03 + 2 * np.std(scores) / 30**0.5)


def test_the_adaptive_player_finds_the_best_reply_to_a_chain():
    chain = [[0.1, 0.8, 0.1], [0.1, 0.1, 0.8], [0.8, 0.1, 0.1]]
    assert match(AdaptiveMarkovPlayer(), MarkovPlayer(transitions=chain), 5000) == pytest.approx(0.7, abs=0.04)


def test_five_moves_and_the_tournament():
    table = md.games.tournament(moves=5, rounds=300, matches=1)
    assert table.loc["draw-as-loss", "cycle"] > 0.9
    np.testing.assert_array_equal(table, -table.T)


@pytest.mark.parametrize(
    "mistake",
    [lambda: NeuralPlayer(4), lambda: NeuralPlayer().observe(0, 3), lambda: MarkovPlayer(transitions=np.ones((3, 3)))],
)
def test_refusals(mistake):
    with pytest.raises(md.OptionError):
        mistake()

"""`moindre play`."""

import sys
from collections import Counter
from typing import Annotated

import typer

from moindre.cli.terminal import tell
from moindre.core.errors import check_choice, check_count
from moindre.report.text import plain_table

_VERDICTS = {1: "You win", 0: "A draw", -1: "You lose"}


def play(
    opponent: Annotated[
        str, typer.Option(help="neural, draw-as-loss, adaptive, markov, cycle, pairs or uniform.")
    ] = "neural",
    moves: Annotated[int, typer.Option(help="3, or 5 to add lizard and Spock.")] = 3,
    memory: Annotated[int, typer.Option(help="How many of your moves a neural player sees.")] = 5,
    draw_is_loss: Annotated[bool, typer.Option("--draw-is-loss", help="The same as --opponent draw-as-loss.")] = False,
    rounds: Annotated[int | None, typer.Option(help="By default until you quit; 1,000 in a tournament.")] = None,
    tournament: Annotated[
        bool, typer.Option("--tournament", help="Print how the players do against each other.")
    ] = False,
    seed: Annotated[int, typer.Option(help="For the players' random choices.")] = 0,
) -> None:
    """Play rock, paper, scissors against a player that learns."""
    from moindre.games import MOVES, matches, outcome

    if tournament:
        scores = matches.tournament(moves, memory, 1000 if rounds is None else rounds, seed=seed)
        cells = [(str(name), [f"{each:+.2f}" if each == each else "" for each in own]) for name, own in scores.items()]
        print("Wins less losses per round, of each row against each column:", "", sep="\n")
        print(*plain_table(list(matches.PLAYERS), cells), sep="\n")
        return
    check_choice("--opponent", opponent, matches.PLAYERS)
    check_count("--rounds", 1 if rounds is None else rounds)
    player = matches.PLAYERS["draw-as-loss" if draw_is_loss else opponent](moves, memory, seed)
    names, score = MOVES[moves], Counter[int]()
    tell(f"Type {', '.join(names)}, or their first letters; q quits.")
    while score.total() != rounds and (yours := _ask(names)) is not None:
        theirs = player.move()
        player.observe(theirs, yours)
        score[result := outcome(yours, theirs, moves)] += 1
        print(
            f"You: {names[yours]}. Computer: {names[theirs]}. {_VERDICTS[result]}. ({score[1]}-{score[-1]})", flush=True
        )
    print(f"Wins: {score[1]}, losses: {score[-1]}, draws: {score[0]}.")


def _ask(names: tuple[str, ...]) -> int | None:
    while True:
        typer.echo("> " * sys.stdin.isatty(), err=True, nl=False)
        try:
            line = sys.stdin.readline()
        except (KeyboardInterrupt, UnicodeDecodeError):
            return None
        if not line or (typed := line.strip().lower()) in ("q", "quit", "exit"):
            return None
        meant = [at for at, name in enumerate(names) if name.lower().startswith(typed) or typed == str(at)]
        if len(meant) == 1:
            return meant[0]
        tell(f"Type {' or '.join(names[at] for at in meant or range(len(names)))}; q quits.")

"""Holds `glm` or `gam` against R on the problems of awkward_problems.py.

    python -m benchmarks.agreement glm|gam COUNT ANSWERS.jsonl

R solves the problems that ANSWERS.jsonl lacks, and its answers are added to that file.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import moindre as md
from benchmarks.awkward_problems import TOLERANCES, excess, problem
from moindre.core.errors import Doubt


def record(model, seeds, path):
    with tempfile.TemporaryDirectory() as folder, path.open("a") as answers:
        with open(Path(folder, "problems.jsonl"), "w") as listing:
            for seed in seeds:
                options = problem(model, seed)._asdict()
                options.pop("data").to_csv(Path(folder, f"{seed}.csv"), index=False)
                print(json.dumps({"seed": seed, "file": f"{seed}.csv", **options}), file=listing)
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), folder], stdout=answers, check=True)


def read(path):
    return {answer["seed"]: answer for answer in map(json.loads, path.read_text().splitlines())}


def verdict(case, answer):
    """And by how much ours is worse."""
    is_solved_by_r = answer.get("score") is not None
    try:
        fit = case.fit()
    except md.MoindreError as error:
        return "MISSED: only R fits it" if is_solved_by_r else "neither fits it", error
    if not is_solved_by_r:
        return "only we fit it", None
    share = excess(case, fit, answer)
    if share <= TOLERANCES[case.model]:
        return "as good as R" if share >= -TOLERANCES[case.model] else "better than R", share
    if share <= 0.01:
        return "MISSED: under 1% worse", share
    is_warned = any(isinstance(note, Doubt) for note in fit.notes)
    return f"MISSED: over 1% worse, {'with a' if is_warned else 'with no'} warning", share


def main(model, count, path):
    path.touch()
    if lacking := sorted(set(range(count)) - set(read(path))):
        record(model, lacking, path)
    answers, verdicts = read(path), Counter()
    for seed in range(count):
        case = problem(model, seed)
        found, detail = verdict(case, answers[seed])
        verdicts[found] += 1
        if found.startswith("MISSED"):
            print(seed, case.formula, case.family, case.link, case.method, len(case.data), found, detail, sep=" | ")
    for found, number in sorted(verdicts.items()):
        print(f"{number:5} {found}")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))

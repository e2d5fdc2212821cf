"""The small problems among the first of `benchmarks.agreement`, which recorded R's answers."""

from pathlib import Path

import pytest

from benchmarks.agreement import read
from benchmarks.awkward_problems import TOLERANCES, excess, is_large, problem

ANSWERS = [
    pytest.param(model, answer, id=f"{model}-{seed}")
    for model in TOLERANCES
    for seed, answer in read(Path(__file__).parent / "recorded" / f"awkward-{model}.jsonl").items()
    if answer.get("score") is not None and not is_large(seed)
]


@pytest.mark.parametrize(("model", "answer"), ANSWERS)
def test_the_fit_is_as_good_as_rs(model, answer):
    case = problem(model, answer["seed"])
    assert excess(case, case.fit(), answer) <= TOLERANCES[model]

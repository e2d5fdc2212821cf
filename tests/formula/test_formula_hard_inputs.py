"""Limits, mistakes, extreme scales, and formulas made at random."""

import dataclasses
import json
import pickle
import random
import time
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import moindre as md
from moindre.design.freezing import LEARNERS
from moindre.design.learning import Inputs, learn_design
from moindre.formula.functions import FUNCTIONS

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({name: RNG.uniform(1, 2, 40) for name in ("y", "x", "income")})
DATA["k"] = np.arange(40) % 5
DATA["h"] = ["a", "B"] * 20
DATA["g"] = pd.Categorical(RNG.choice(["u", "v", "w"], 40), ["w", "none", "u", "v"])
DATA["o"] = pd.Categorical(RNG.choice(["lo", "mid", "hi"], 40), ["lo", "mid", "hi"], ordered=True)
DATA["l"] = RNG.random(40) < 0.5
DATA["m"] = np.where(np.arange(40) % 7, RNG.normal(size=40), np.nan)
WIDE = pd.DataFrame({"y": DATA["y"]} | {f"v{at}": RNG.choice(["a", "b", "c"], 40) for at in range(60)})


def design_of(formula):
    return learn_design(Inputs(formula, DATA), 1000).design


def test_the_longest_formula_fits_and_a_longer_one_does_not():
    formula = ("y ~ I(x" + " + x" * 24_990 + ")").ljust(100_000)
    assert_allclose(md.lm(formula, DATA).coef.iloc[1] * 24_991, md.lm("y ~ x", DATA).coef["x"])
    with pytest.raises(md.FormulaError, match="limit is 100,000"):
        md.lm(formula + " ", DATA)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("(", ")"),
        ("(x + ", ")"),
        ("+", ""),
        ("abs(", ")"),
        ("I(0 + ", ")"),
        ("scale(", ")"),
        ("scale(1 + ", ")"),
        ("cbind(1 * ", ")"),
        ("ifelse(x > 9, 0, ", ")"),
    ],
)
def test_nesting_works_up_to_its_limit(before, after):
    formula, expected = f"y ~ {before * 100}x{after * 100}", md.lm("y ~ x", DATA).fitted
    # The second fit compares its trees with those in the caches.
    for _ in range(2):
        model = md.lm(formula, DATA)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(DATA), expected)
    assert json.dumps(dataclasses.asdict(design_of(formula)))
    for depth in (101, 4_000):
        with pytest.raises(md.FormulaError, match="limit is 100 levels"):
            md.lm(f"y ~ {before * depth}x{after * depth}", DATA)


@pytest.mark.parametrize("before", ["(1 + x * ", "abs(1 - 0.5 * ", "(l | l & x > 1 + 2 * 9 %% ", "1.1^-(", "(!"])
def test_operators_between_brackets_never_exhaust_the_stack(before):
    def formula(depth):
        return f"y ~ I(x + {before * depth}x{')' * depth})"

    refusals = []
    for depth in range(100, 20, -1):
        try:
            model = md.lm(formula(depth), DATA)
            break
        except md.FormulaError as error:
            refusals.append(str(error))
    assert refusals
    assert all("nested too deeply" in message for message in refusals)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(DATA), md.lm(formula(depth), DATA).predict(DATA))


@pytest.mark.parametrize(
    ("right", "data"),
    [
        (".^60", WIDE),
        (".^1e9", WIDE),
        (".*.*.*.*.", WIDE),
        ("*".join(WIDE.columns[1:]), WIDE),
        (":".join(WIDE.columns[1:]), WIDE),
        (f"interaction({', '.join(WIDE.columns[1:])})", WIDE),
        ("poly(x, income, k, m, degree = 100)", DATA),
        ("ns(x, 2000):bs(income, 2000)", DATA),
        ("I(k %in% 1:1e12)", DATA),
        ("I(k %in% seq(0, 1, 1e-300))", DATA),
        ("cut(x, seq(0, 9, length.out = 1e12))", DATA),
        (f"I(k %in% c({'1:99999, ' * 9_000}1))", DATA),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_explosions_are_refused_quickly(right, data):
    start = time.process_time()
    with pytest.raises(md.FormulaError, match=r"limit (is|of) [\d,]+"):
        md.lm(f"y ~ {right}", data)
    assert time.process_time() - start < 5


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ('__import__("os").system("x")', "unknown function '__import__'"),
        ('I(__import__("os"))', "unknown function '__import__'"),
        ("np.log(x)", "unknown function 'np.log'.*Did you mean 'log'"),
        ("np.log(x[0])", "unknown function 'np.log'"),
        ("open('f')", "unknown function 'open'"),
        ("open('f').read()", "unknown function"),
        ("x.apply(lambda v: v)", "unknown function 'x.apply'"),
        ("eval('x')", "unknown function 'eval'"),
        ("x.__class__", "no column 'x.__class__'"),
        ("C(h)", r"unknown function 'C'.*factor\(x\)"),
        ("pol(x, 2)", "unknown function 'pol'.*Did you mean 'poly'"),
        ("log(incme)", "Did you mean 'income'"),
        ("x - Income", "Did you mean 'income'"),
        ("poly(x, dgree = 2)", "no argument 'dgree'.*degree"),
        ("as.numeric(x) +", "character 20.*found the end"),
        ("I(h == 'a)", "quote is not closed"),
        (r"I(h == '\ud800')", "not a character"),
        ("I(1 < x < 2)", "cannot be chained"),
        ("I(k == c(1, 2))", "use %in%"),
        ("log(g)", r"as.numeric\(as.character\(g\)\)"),
        ("x + (1 | g)", "Random effects"),
        ("cut(x, 1e9)", "from 2 to 100,000"),
        ("ns(x, 1e9)", "from 1 to 2,000"),
        ("poly(x, 1e9)", "from 1 to 100"),
    ],
)
def test_mistakes_are_named(right, message):
    with pytest.raises(md.MoindreError, match=message):
        md.lm(f"y ~ {right}", DATA)


CONSTANTS = ["0", "1", "2", "3", "0.5", "1e308", "NA", "NULL", "Inf", "NaN", "TRUE", "F", "'a'", "''", "1:3", "c(1,NA)"]
ATOMS = [*DATA.columns, *DATA.columns, *CONSTANTS, ".", "c()"]
OPERATORS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", "%/%", "==", "<", ">=", "&", "|"]
KEYWORDS = ["deg", "raw", "df", "kn", "lev", "lab", "exclude", "ref", "br", "center", "B", "by", "len", "drop", "na.rm"]
NAMES = [*FUNCTIONS, *LEARNERS, *LEARNERS, *["cbind", "I", "ifelse"] * 5]


def random_expression(rng, depth):
    if not depth or rng.random() < 0.25:
        return rng.choice(ATOMS)
    parts = [random_expression(rng, depth - 1) for _ in range(rng.choice([1, 1, 2, 2, 3]))]
    if rng.random() < 0.3:
        return rng.choice(["({})", "{}", "-{}", "I({})", "!{}"]).format(f" {rng.choice(OPERATORS)} ".join(parts))
    later = [f"{rng.choice(KEYWORDS)} = {part}" if rng.random() < 0.2 else part for part in parts[1:]]
    return f"{rng.choice(NAMES)}({', '.join([parts[0], *later])})"


def random_formula(rng):
    left = "y" if rng.random() < 0.9 else random_expression(rng, 2)
    formula = f"{left} ~ {random_expression(rng, rng.randint(1, 3))}"
    if rng.random() < 0.1:
        at = rng.randrange(len(formula))
        formula = formula[:at] + rng.choice("()`'\\,=~#\n\0é²٣$[. ") + formula[at + rng.randint(0, 2) :]
    return formula


def test_any_formula_gives_a_fit_or_our_own_error():
    rng, n_fitted = random.Random(0), 0
    for _ in range(5_000):
        formula = random_formula(rng)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", md.FitWarning)
            try:
                md.lm(formula, DATA).predict(DATA[:3])
                n_fitted += 1
            except md.MoindreError:
                pass
            except Exception as error:
                error.add_note(formula)
                raise
    assert n_fitted > 500


def test_a_design_is_plain_data():
    formula = (
        "y ~ poly(x, 2) + ns(income, 2) + bs(m, degree = 1) + scale(k):l + cut(x, 2) + relevel(g, 'u') + o"
        " + interaction(h, l, drop = TRUE) + I(k %in% 1:2) + log(cbind(x, income)) + offset(x - mean(x))"
    )
    plain = json.loads(json.dumps(dataclasses.asdict(design_of(formula)), allow_nan=False))
    assert plain["variables"][8]["levels"] == ["lo", "mid", "hi"]
    model = md.lm(formula, DATA)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(DATA), model.predict(DATA))


@pytest.mark.parametrize(
    "term", ["poly(x, 4)", "poly(x, income, degree = 2)", "scale(x)", "ns(x, 4)", "bs(x, 5)", "I((x - min(x))/sd(x))"]
)
@pytest.mark.parametrize(("shift", "unit"), [(1e9, 1.0), (0.0, 1e150), (0.0, 1e-150)])
def test_learned_terms_ignore_origin_and_unit(term, shift, unit):
    # Multiples of 2^-10 stay exact when 1e9 is added.
    data = DATA.assign(x=(DATA["x"] * 1024).round() / 1024)
    new = data.assign(x=np.arange(40) / 16)
    moved, moved_new = (each.assign(x=each["x"] * unit + shift) for each in (data, new))
    expected, model = md.lm(f"y ~ {term}", data), md.lm(f"y ~ {term}", moved)
    assert_allclose(model.coef.iloc[1:], expected.coef.iloc[1:], rtol=1e-9)
    assert_allclose(model.predict(moved_new), expected.predict(new), rtol=1e-9)


def test_summaries_are_frozen_and_ignore_missing_values():
    model = md.lm("y ~ I((m - mean(m))/sd(m)) + cut(x, 3)", DATA)
    assert_allclose(model.coef, md.lm("y ~ scale(m) + cut(x, 3)", DATA).coef)
    assert_allclose(model.predict(DATA[1:2]), np.asarray(model.fitted)[:1])


def test_poly_leaves_out_missing_values():
    assert_allclose(md.lm("y ~ poly(m, 3)", DATA).coef, md.lm("y ~ poly(m, 3)", DATA.dropna()).coef)


def test_ifelse_gives_a_factors_labels():
    names = md.lm("y ~ ifelse(l, g, 'other')", DATA).coef.index[1:]
    assert [name.rpartition(")")[2] for name in names] == ["u", "v", "w"]


@pytest.mark.parametrize("term", ["g", "as.numeric(g)", "I(o > 'lo')", "o", "as.numeric(digits)", "I(h < 'b')"])
def test_new_labels_may_come_in_another_type_or_order(term):
    data = DATA.assign(digits=(DATA["k"] ** 2).astype(str))
    labels = {name: data[name].astype(str) for name in ("g", "o", "h", "digits")}
    reordered = {name: pd.Categorical(each, sorted(set(each), reverse=True)) for name, each in labels.items()}
    model = md.lm(f"y ~ {term}", data)
    for new in (labels, reordered):
        assert_allclose(model.predict(new), model.fitted)


def test_an_unseen_level_matters_only_where_levels_do():
    data = DATA.assign(size=pd.Categorical(DATA["k"]))
    new = {"size": pd.Categorical([7]), "k": [7]}
    model = md.lm("y ~ as.numeric(as.character(size)) + I(size == '2')", data)
    assert_allclose(model.predict(new), md.lm("y ~ k + I(k == 2)", data).predict(new))
    with pytest.raises(md.DataError, match="size has the level '7'"):
        md.lm("y ~ as.numeric(size)", data).predict(new)

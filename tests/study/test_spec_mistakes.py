"""Mistakes as a newcomer types them: each gets its line, and what to type."""

import random
import tomllib

import pytest

from geopac_dist.errors import InputError, suggestion
from geopac_dist.service.admission import admit
from geopac_dist.study.plan import make_plan
from geopac_dist.study.spec.lines import line_of, showing_lines
from geopac_dist.study.spec.places import places_in
from geopac_dist.study.spec.schema import read_spec
from geopac_dist.study.spec.syntax import parse_toml
from tests.service.settings import SETTINGS

SPEC = """\
name = "grid"  # é: eta = 0.7, [gird]
trials = 2
learners = ["greedy", "quick"]

[problem]
target = "parity"

[grid]
d = [2, 3]
s = 1
eta = [0, 0.1]
m = [8, 16]

[learner.quick]
use = "greedy"
work_limit = 1e6

[[exclude]]
learner = "quick"
eta = 0.1

[[exclude]]
d = 3
eta = 0
"""
NAME, TRIALS, LEARNERS, TARGET, GRID, D, ETA, M = 1, 2, 3, 6, 8, 9, 11, 12
VARIANT, USE, PARAMETER, EXCLUDE, LAST = 14, 15, 16, 18, 24


def typed(number, line):
    lines = SPEC.split("\n")
    lines[number - 1] = line
    return "\n".join(lines)


def complaint(text, check=lambda keys: make_plan(read_spec(keys))):
    with pytest.raises(InputError) as caught:
        check(parse_toml(text))
    return str(caught.value), line_of(str(caught.value), text)


RETYPED = [
    *(
        (TARGET, wrong, 'target = "parity"')
        for wrong in [
            'target = "parity',
            'target = parity"',
            "target = parity",
            "target = “parity”",
            "target = \u2018parity\u2019",
            "target = \"parity'",
            "target: parity",
            'target "parity"',
            'target == "parity"',
            'target = "parity";',
            'target\u00a0\uff1d "parity"',
        ]
    ),
    (TARGET, "target = finite-set # why", 'target = "finite-set" # why'),
    (TARGET, "target = parity, union", 'target = ["parity", "union"]'),
    (TARGET, 'target = "parity" // why', 'target = "parity" # why'),
    (TARGET, r'data = "C:\Users\x.csv"', r"data = 'C:\Users\x.csv'"),
    (NAME, "name = \"Ann's", 'name = "Ann\'s"'),
    *(
        (ETA, f"eta = {wrong}", "eta = [0, 0.2]")
        for wrong in [
            "[0, .2]",
            "[0, 0.2",
            "[0, .2",
            "[0, 0.2,",
            "0, 0.2]",
            "[0, 0.2]]",
            "[0, 0.2)",
            "(0, 0.2)",
            "{0, 0.2}",
            "[0 0.2]",
            "[0; 0.2]",
            "[0,, 0.2]",
            "[0, 20%]",
            "[0, 1/5]",
        ]
    ),
    (ETA, "eta = 0,2", "eta = 0.2"),
    (ETA, "η = 0.2", "eta = 0.2"),
    (LAST, "eta = [0", "eta = [0]"),
    (M, "m = 8..64", "m = { from = 8, to = 64 }"),
    (M, "m = { from: 8, to: 64 }", "m = { from = 8, to = 64 }"),
    (M, "m = { from = 8 to = 64, }", "m = { from = 8, to = 64 }"),
    (M, "m = [2^3, 2**4, 1k, 09, 2,000]", "m = [8, 16, 1000, 9, 2000]"),
    (D, "d = range(1, 4)", "d = [1, 2, 3]"),
    (TRIALS, "trials = 10 000", "trials = 10000"),
    (TRIALS, "trials = 1,500", "trials = 1500"),
    (M, "m = 100,500", "m = [100,500]"),
    (VARIANT, "[learner.forêt]", '[learner."forêt"]'),
    (TRIALS, "trace = True", "trace = true"),
    (TRIALS, "timeout = 5m", "timeout = 300"),
    (TRIALS, "trials = 2, seed = 1", "trials = 2\nseed = 1"),
    (LEARNERS, "learners = [greedy, quick]", 'learners = ["greedy", "quick"]'),
    (LEARNERS, 'learners = ["greedy, "quick"]', 'learners = ["greedy", "quick"]'),
    (LEARNERS, 'learners = ["greedy" "quick"]', 'learners = ["greedy", "quick"]'),
    *((GRID, wrong, "[grid]") for wrong in ["[grid", "grid]", "grid:", "(grid)"]),
    (VARIANT, "[learner quick]", "[learner.quick]"),
    (VARIANT, "[learner.my own]", '[learner."my own"]'),
    (EXCLUDE, "[[exclude]", "[[exclude]]"),
    (PARAMETER, "work limit = 5", "work_limit = 5"),
    (PARAMETER, "run = { memory = 8GB }", 'run = { memory = "8GB" }'),
]


@pytest.mark.parametrize(("number", "wrong", "right"), RETYPED)
def test_a_line_that_is_not_toml_is_retyped(number, wrong, right):
    message, line = complaint(typed(number, wrong))
    assert (line, message.partition("Type:")[2].strip()) == (number, right)


# Where it is typed, what is typed, how many lines further on the fault lies, and the advice.
EXPLAINED = [
    (ETA, "eta = [\n0,\n0.1,\n", 2, "starts on line 11 is not closed. Type: 0.1]"),
    (ETA, "eta = [\n0\n0.1]", 1, "Type: 0,"),
    (ETA, "eta = [\n0,\n.1,\n]", 2, "Type: 0.1,"),
    (ETA, "eta = np.linspace(0, 0.4, 5)", 0, "Write the value out"),
    (ETA, "eta =", 0, "has no value"),
    (ETA, "d = 4", 0, "d is set on line 9 too"),
    (M, "m = {\nfrom = 8,\nto = 64 }", 0, "must end on the line where it starts"),
    (NAME, '{"name": "x",', 0, "JSON"),
    (NAME, "```toml", 0, "The fence"),
    (TRIALS, "trials = 2\rseed = 1", 0, "CR alone"),
    (TRIALS, "this is my first study!", 0, "or remove it"),
    (NAME, 'name = """x', 0, "lacks its closing"),
    (TRIALS, "trials = twenty", 0, "Write the value out"),
    (GRID, "[my grid]", 0, "a [heading]"),
    (GRID, "[problem]", 0, "begun on line 5"),
    (VARIANT, "[learners.quick]", 0, "[learner.LABEL]"),
    (LEARNERS, 'learner = "quick"', 0, "Did you mean 'learners'?"),
    (PARAMETER, "work_limit = None", 0, "{ none = true }"),
    # The text is TOML from here on.
    (ETA, "eta = [0, 0.7]", 0, "under 0.5, not 0.7"),
    (ETA, "eta = [\n0,\n0.7,\n]", 2, "not 0.7"),
    (LAST, "eta = 0.7", 0, "exclude.eta"),
    (ETA, "eta = [-0.1]", 0, "not -0.1. It is the chance that a label is wrong, such as 0.1."),
    (ETA, "eta = 10", 0, "For 10%, type 0.1."),
    (ETA, 'eta = "0, 0.1"', 0, "Type: [0, 0.1]"),
    (ETA, "eta = []", 0, "at least one value"),
    (ETA, "noise = [0, 0.1]", 0, "Did you mean 'eta'?"),
    (ETA, 'noise = "flip"', 0, "It belongs under [problem]."),
    (ETA, "epsilon = 0.1", 0, "Did you mean 'eps'? It belongs under [search]."),
    (ETA, "delta = 0.1", 0, "'grid.delta'. It belongs under [search]."),
    (ETA, "seed = 1", 0, "at the top of the file"),
    (ETA, "workers = 4", 0, "geopac run --workers"),
    (GRID, "[gird]", 0, "Did you mean 'grid'?"),
    (GRID, "[[grid]]", 0, "single brackets: [grid]"),
    (GRID, "[search]\nepsilon = 0.1\ndelta = 0.1\n[grid]", 1, "Did you mean 'eps'?"),
    (GRID, "[search]\neps = 0.1\n[grid]", 0, "Add delta = 0.05, say, under [search]."),
    (GRID, "[search]\neps = 0.1\ndelta = 5\n[grid]", 2, "For 5%, type 0.05."),
    (GRID, "[search]\neps = 0.1\ndelta = 0.1\ntrials = 9\n[grid]", 3, "'max_trials'?"),
    (GRID, "[search]\neps = 0.1\ndelta = 0.1\n[grid]", TRIALS - GRID, "Remove 'trials'"),
    (D, "", GRID - D, "Add d = 2, say, under [grid]."),
    (D, "dim = 2", 0, "Did you mean 'd'?"),
    (D, "d = { from = 1, to = 3 }", 0, "Only m takes a ladder"),
    (M, "m = { start = 8, to = 64 }", 0, "Did you mean 'from'?"),
    (TRIALS, 'trials = "20"', 0, "no quotes. Type: 20"),
    (TRIALS, "trials = [20]", 0, "no brackets"),
    (TRIALS, 'timeout = "5 min"', 0, "Type: timeout = 300"),
    (TRIALS, 'target = "parity"', 0, "It belongs under [problem]."),
    (TRIALS, 'trials = 2\nmetrics = ["absent:recall"]', 1, "Cannot import"),
    (TARGET, 'target = "uniform"', 0, "That is a distribution"),
    (TARGET, "noise = 0.1", 0, "The noise rate is eta"),
    (TARGET, 'noise = "none"', 0, "With eta = 0"),
    (TARGET, 'data = "x.csv"', D - TARGET, "Remove grid.d"),
    (LEARNERS, 'learners = [\n"quick",\n"gredy"]', 2, "Did you mean 'greedy'?"),
    (LEARNERS, 'learners = ["greedy, quick"]', 0, '["greedy", "quick"]'),
    (LEARNERS, 'learners = ["quick", "absent:Mine"]', 0, "Cannot import"),
    (LEARNERS, 'models = "quick"', 0, "Did you mean 'learners'?"),
    (VARIANT, "[quick]", 0, "[learner.quick]"),
    (VARIANT, "[learner]", 1, "[learner.LABEL]"),
    (USE, 'use = "sklearn.svm.SVC"', 0, '"sklearn.svm:SVC"'),
    (USE, "", -1, "needs `use`"),
    (PARAMETER, "work_limit = [5, 6]", 0, "sweep = { work_limit = [5, 6] }"),
    (PARAMETER, "sweep = { work_limit = 5 }", 0, "Type: work_limit = [5]"),
    (PARAMETER, "sweep.work_limit = [5, -1]", 0, "not -1"),
    (PARAMETER, "timeout = 5", 0, "run = { timeout = ... }"),
    (PARAMETER, "seed = 5", 0, "at the top of the file"),
    (LAST, 'learner = "quik"', 0, "Did you mean 'quick'?"),
    (LAST, 'learners = "quick"', 0, "Did you mean 'learner'?"),
]


@pytest.mark.parametrize(("number", "wrong", "further", "advice"), EXPLAINED)
def test_a_mistake_gets_its_line_and_advice(number, wrong, further, advice):
    message, line = complaint(typed(number, wrong))
    assert advice in message
    assert line == number + further


def test_a_key_that_is_missing_from_the_top_has_no_line():
    message, line = complaint(typed(LEARNERS, ""))
    assert 'Add learners = ["greedy"]' in message
    assert line is None


@pytest.mark.parametrize(
    ("number", "wrong"),
    [
        (D, "d = [2, 9]"),
        (M, "m = [8, 1999]"),
        (USE, 'use = "a:B"'),
        (PARAMETER, "run = { threads = 9 }"),
        (TRIALS + 2, "timeout = 9000"),
        (TRIALS + 2, 'metrics = "a:b"'),
    ],
)
def test_what_a_service_refuses_gets_its_line(number, wrong):
    assert complaint(typed(number, wrong), lambda keys: admit(keys, SETTINGS))[1] == number


def test_a_files_errors_show_each_line_even_when_it_clashes_with_a_study(tmp_path):
    def shown(text):
        (path := tmp_path / "a.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
        with pytest.raises(InputError) as caught, showing_lines(path):
            first.check_fits(make_plan(read_spec(path)).manifest)
        return [line.strip() for line in str(caught.value).split("\n") if "a.toml" in line]

    first = make_plan(read_spec(tomllib.loads(SPEC))).manifest
    wrong = typed(ETA, "eta = 0.7").replace("trials", "trails")
    assert sorted(shown(wrong)) == ["a.toml, line 11: eta = 0.7", "a.toml, line 2: trails = 2"]
    assert shown(typed(PARAMETER, "work_limit = 5")) == ["a.toml, line 16: work_limit = 5"]


def test_any_damage_to_the_text_gives_a_line_or_places_that_agree_with_tomllib():
    def values(value, keys=()):
        if isinstance(value, dict):
            return [item for key in value for item in values(value[key], (*keys, key))]
        if isinstance(value, list):
            return [item for part in value for item in values(part, keys)]
        return [(keys, repr(value))]

    rng = random.Random(0)
    pieces = [*"\"'[]{}()=,.:;#\\ \n\r\0\t%^-é“0", '"""', "", "", ""]
    for _ in range(400):
        text = SPEC
        for at in rng.sample(range(len(text)), rng.randint(1, 3)):
            text = text[:at] + rng.choice(pieces) + text[at + rng.randint(0, 2) :]
        try:
            keys = tomllib.loads(text)
        except tomllib.TOMLDecodeError:
            assert 1 <= complaint(text)[1] <= text.count("\n") + 1
        else:
            found = [(p.keys, repr(p.value)) for p in places_in(text) if p.value is not None]
            assert sorted(found) == sorted(values(keys))


@pytest.mark.parametrize(
    ("word", "known"), [("epsilon", "precision"), ("xgboost", "boosting"), ("normal", "formula")]
)
def test_a_word_that_only_shares_letters_is_not_offered(word, known):
    assert suggestion(word, [known]) == f"Choose from: {known}."

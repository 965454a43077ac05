"""Holds `re:` patterns against Python's own re.match."""

import json
import random
import re
import warnings

import pytest

NAMES = ["a", "aa", "ab", "A", "b1", "1", "12", "d]", ":]", "1{,1}", "a{ 1}", "a{}", "é", "a b", "h", "-", "[a"]
ESCAPES = r"\d \w \W \s \Z \A \1 \141 \0 \x61 \x6 \u00e9 \h \Q \e \p{L} \v \. \]"
SETS_AND_REPEATS = r"[[:digit:]] [:a:] [^a] []a] [\61] {,1} {,} {2} {1,} {}"
GROUPS = "(?: (?= (?! (?i) (?x) (?a) (?x: (?i: (?P<n>a) (?P=n) (?<n>a) (?#[) (?| (a) (*F)"
PIECES = [*"aab12A.*+?|()[]^$-: {},#", *ESCAPES.split(), *SETS_AND_REPEATS.split(), *GROUPS.split()]


@pytest.fixture(scope="module")
def graph():
    value = {"dtype": "float32", "shape": [1]}
    calls = [
        {"name": f"n{i}", "op": "call_module", "target": name, "args": [{"node": "x"}], "value": value}
        for i, name in enumerate(NAMES)
    ]
    nodes = [
        {"name": "x", "op": "placeholder", "target": "x", "args": [], "value": value},
        *calls,
        {"name": "out", "op": "output", "target": "output", "args": [{"node": "n0"}]},
    ]
    return json.dumps({"fx_graph_version": 1, "nodes": nodes}).encode()


def matched_by_python(expression):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        try:
            return {name for name in NAMES if re.match(expression, name)}
        except re.error:
            return set()


def matched_by_fxfit(fxfit, graph, expression):
    done = fxfit("check", "-", "--json", f"--targets=re:{expression}", stdin=graph, code=None)
    if done.returncode == 2:
        return set()
    subgraphs = json.loads(done.stdout)["graphs"][0]["partition"]["subgraphs"]
    return {name for subgraph in subgraphs for name in subgraph["targets"]}


@pytest.mark.parametrize(
    "expression",
    ["[[:digit:]]", r"\d{,1}$", "a{ 1}", "a{}", r"\u00e9", r"(?a)\w$", r"(a)\1\Z", r"\141b", "(?x) a b # ["],
)
def test_what_pcre_reads_otherwise(fxfit, graph, expression):
    assert matched_by_fxfit(fxfit, graph, expression) == matched_by_python(expression) != set()


@pytest.mark.parametrize(
    ("expression", "cause"),
    [(r"a\h", r"at character 1: Python has no escape \h"), ("a{,1}[", "at character 6"), ("(?<n>a)", "no such group")],
)
def test_what_python_refuses_is_an_error(fxfit, graph, expression, cause):
    assert cause in fxfit.error("check", "-", "--targets", f"re:{expression}", stdin=graph)


def test_random_expressions(fxfit, graph):
    draw = random.Random(0)
    for _ in range(300):
        expression = "".join(draw.choices(PIECES, k=draw.randint(1, 4))) + r"(?<!^)"  # The root's name is empty.
        assert matched_by_fxfit(fxfit, graph, expression) == matched_by_python(expression), expression

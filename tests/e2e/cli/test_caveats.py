"""A pass that rests on an assumption says so on the verdict's line, and --strict fails it."""

import json
import zipfile

import pytest

MODEL = "data/examples/tiny-llama.pt2"


def plain_fx(shape, *operators):
    value = {"dtype": "float32", "shape": shape}
    nodes = [{"name": "x", "op": "placeholder", "value": value}]
    nodes += [
        {"name": "y", "op": "call_function", "target": op, "args": [{"node": "x"}], "value": value} for op in operators
    ]
    nodes += [{"name": "output", "op": "output", "args": [{"node": nodes[-1]["name"]}]}]
    return json.dumps({"fx_graph_version": 1, "nodes": nodes}).encode()


def assert_qualified(fxfit, words, *arguments, **options):
    arguments = ["check", *arguments, "--device", "h100"]
    verdict = fxfit(*arguments, **options).stdout.split("\nPASS")[1]
    assert words in " ".join(verdict.split())
    assert fxfit.json(*arguments, "--strict", code=1, **options)["verdict"] == "fail"


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (plain_fx([8]), "empty"),
        (plain_fx([0, 8], "aten.relu.default"), "size of 0"),
        (plain_fx([8], "mine.fused.default"), "unmodelled"),
    ],
    ids=["empty", "zero", "custom"],
)
def test_a_graph_that_says_too_little(fxfit, graph, words):
    assert_qualified(fxfit, words, "-", stdin=graph)
    fxfit("check", "-", "--device", "h100", "--strict", stdin=plain_fx([8], "aten.relu.default"))


def test_a_size_left_below_its_declared_maximum(fxfit, root):
    with zipfile.ZipFile(root / MODEL) as archive:
        program = json.loads(archive.read(next(name for name in archive.namelist() if "/models/" in name)))
    for bounds in program["range_constraints"].values():
        bounds["max_val"] = 8192
    bounded = json.dumps(program).encode()
    assert_qualified(fxfit, "input_ids is at its example size", "-", stdin=bounded)
    assert "example size" not in fxfit("check", "-", "--device=h100", "--shape=input_ids=2x2048", stdin=bounded).stdout

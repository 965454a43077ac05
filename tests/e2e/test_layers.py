"""Includes run one way: core <- model <- read | analysis <- report <- cli."""

import re

import pytest

MAY_INCLUDE = {
    "core": {"core"},
    "model": {"core", "model"},
    "read": {"core", "model", "read"},
    "analysis": {"core", "model", "analysis"},
    "report": {"core", "model", "analysis", "report"},
    "cli": {"core", "model", "read", "analysis", "report", "cli"},
}
LIBRARY_HOMES = {
    "simdjson": "read",
    "onnx": "read",
    "google": "read",
    "zip": "read",
    "nlohmann": "report",
    "CLI": "cli",
    "toml++": "cli",
    "spdlog": "cli",
}


def includes(root, layer):
    files = [*(root / "src" / layer).iterdir(), *(root / "include/fxfit" / layer).iterdir()]
    found = [(file.name, name) for file in files for name in re.findall(r'#include [<"](.+)[>"]', file.read_text())]
    assert found
    return found


@pytest.mark.parametrize("layer", MAY_INCLUDE)
def test_a_layer_includes_only_those_before_it(root, layer):
    for file, name in includes(root, layer):
        assert ".." not in name, file
        if name.startswith("fxfit/"):
            assert name.split("/")[1] in MAY_INCLUDE[layer], f"{file} includes {name}"


@pytest.mark.parametrize("layer", MAY_INCLUDE)
def test_formats_and_the_terminal_are_known_in_one_layer_each(root, layer):
    for file, name in includes(root, layer):
        assert LIBRARY_HOMES.get(re.split(r"[/.]", name)[0], layer) == layer, f"{file} includes {name}"

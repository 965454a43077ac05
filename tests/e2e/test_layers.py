"""The source's folders depend on one another one way, and stay small."""

import re
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = sorted(
    path for top in ("include", "src") for path in (ROOT / top).rglob("*") if path.suffix in (".h", ".cpp")
)
MAY_USE = {
    "core": set(),
    "model": {"core"},
    "read": {"core", "model"},
    "analysis": {"core", "model"},
    "report": {"core", "model", "analysis"},
    "cli": {"core", "model", "read", "analysis", "report"},
}
MOST_FILES_IN_A_FOLDER = 15
LIBRARY_HOMES = {
    "read": ("simdjson", "onnx", "google", "minizip", "yaml-cpp"),
    "report": ("nlohmann",),
    "cli": ("CLI", "toml++", "spdlog"),
}


def name_of(path):
    """As an #include has it."""
    return "/".join(path.relative_to(ROOT).parts[1:])


def layer_of(name):
    return name.removeprefix("fxfit/").split("/")[0]


def folder_of(name):
    return name.rpartition("/")[0]


INCLUDES = {
    name_of(path): re.findall(rf'^#include "((?:fxfit|{"|".join(MAY_USE)})/[^"]+)"', path.read_text(), re.MULTILINE)
    for path in SOURCES
    if path.name != "main.cpp"
}
PAIRS = [(name, header) for name, headers in INCLUDES.items() for header in headers]


def test_a_layer_uses_only_the_public_headers_of_those_below_it():
    wrong = [
        (name, header)
        for name, header in PAIRS
        if layer_of(header) != layer_of(name)
        and not (header.startswith("fxfit/") and layer_of(header) in MAY_USE[layer_of(name)])
    ]
    assert len(PAIRS) > 100
    assert wrong == []


def test_formats_and_the_terminal_are_known_in_one_layer_each():
    homes = {library: layer for layer, libraries in LIBRARY_HOMES.items() for library in libraries}
    uses = {
        (library, layer_of(name_of(path)))
        for path in SOURCES
        for library in re.findall(r"^#include <([^/.>]+)", path.read_text(), re.MULTILINE)
        if library in homes
    }
    assert ("simdjson", "read") in uses
    assert uses <= homes.items()


def test_an_analysis_names_no_option_and_branches_on_no_format():
    analyses = [path for path in SOURCES if layer_of(name_of(path)) == "analysis"]
    assert len(analyses) > 100
    assert [name_of(path) for path in analyses if re.search(r'"[^"\n]*--[a-z]|GraphFormat::', path.read_text())] == []


def test_each_class_opens_with_what_it_is_for():
    openings = [
        (name, line_before)
        for path in SOURCES
        for line_before, name in re.findall(
            r"^(.*)\n(?: *template .*\n)? *class (\w+).*\{$", path.read_text(), re.MULTILINE
        )
    ]
    assert len(openings) > 100
    assert [name for name, line_before in openings if not line_before.lstrip().startswith("//")] == []


def test_a_public_header_needs_no_private_one():
    assert [pair for pair in PAIRS if pair[0].startswith("fxfit/") and not pair[1].startswith("fxfit/")] == []


def test_a_public_header_is_used_by_another_layer():
    used = {header for name, header in PAIRS if layer_of(name) != layer_of(header)} | {"fxfit/cli/run.h"}
    pending = list(used)
    while pending:
        more = set(INCLUDES.get(pending.pop(), ())) - used
        used |= more
        pending += more
    assert [name for name in INCLUDES if name.startswith("fxfit/") and name not in used] == []


def test_folders_include_one_another_in_no_loop():
    needs = defaultdict(set)
    for name, header in PAIRS:
        if not header.startswith("fxfit/") and folder_of(name) != folder_of(header):
            needs[folder_of(name)].add(folder_of(header))
    assert "analysis/events" in TopologicalSorter(needs).static_order()  # A loop raises, with its members.


def test_files_include_one_another_in_no_loop():
    needs = defaultdict(set)
    for name, header in PAIRS:
        if Path(name).with_suffix(".h") != Path(header):
            needs[Path(name).with_suffix(".h").as_posix()].add(header)
    assert "analysis/events/events.h" in TopologicalSorter(needs).static_order()


def test_no_folder_is_crowded():
    counts = Counter(map(folder_of, INCLUDES))
    assert {folder: count for folder, count in counts.items() if count > MOST_FILES_IN_A_FOLDER} == {}


def test_no_two_types_share_a_name():
    """The linker would give both the same templates, such as `std::vector<T>`."""
    places = defaultdict(list)
    for path in SOURCES:
        text = re.sub(r"^namespace \{$.*?^\}  // namespace$", "", path.read_text(), flags=re.MULTILINE | re.DOTALL)
        space = re.search(r"^namespace ([\w:]+) \{", text, re.MULTILINE)
        for name in re.findall(r"^(?:struct|class|enum class) (\w+)(?: final)?(?: : [^{;]+)? \{", text, re.MULTILINE):
            places[space and space[1], name].append(name_of(path))
    assert len(places) > 100
    assert {name: files for name, files in places.items() if len(files) > 1} == {}

"""Names a program's calls by their order alone, so that a short export and the whole one agree on every name.

The tracer's own numbers have gaps, which depend on what it tried and later removed.
"""

import builtins
import re
from collections import Counter
from collections.abc import Mapping, Sequence

import torch
from torch import fx

from fxfit._repeats import is_about_sizes


def stem_of(node: fx.Node) -> str:
    return re.sub(r"_[0-9]+$", "", node.name)


def renumber(
    program: torch.export.ExportedProgram, originals: Mapping[fx.Node, Sequence[fx.Node]]
) -> dict[fx.Node, dict[str, int]]:
    """Leaves room at each stand-in for a copy of its `originals`. Returns how far that copy's numbers are shifted."""
    calls = [node for node in program.graph.nodes if node.op == "call_function"]
    counts = Counter({*dir(builtins), *(node.name for node in program.graph.nodes if node.op != "call_function")})
    numbers: dict[fx.Node, int] = {}
    shifts: dict[fx.Node, dict[str, int]] = {stand_in: {} for stand_in in originals}
    for node in sorted(calls, key=is_about_sizes):  # Those come last, since they are never copied.
        numbers[node] = counts[stem_of(node)]
        counts[stem_of(node)] += 1
        for original in originals.get(node, ()):
            stem = stem_of(original)
            shifts[node].setdefault(stem, counts[stem] - numbers[original])
            counts[stem] += 1

    names = {node.name: f"{stem_of(node)}_{number}" if number else stem_of(node) for node, number in numbers.items()}
    outputs = {id(output.arg): output.arg for output in program.graph_signature.output_specs}
    for named in (*calls, *outputs.values()):
        named.name = names.get(named.name, named.name)
    return shifts

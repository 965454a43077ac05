"""Generated inputs. Each is the same bytes on every run."""

import json
import zipfile
from pathlib import Path
from typing import Any

EXAMPLES = Path(__file__).resolve().parents[2] / "data" / "examples"
SMALL_EXPORT = EXAMPLES / "tiny-llama.pt2"
LARGE_CONFIG = EXAMPLES / "llama-70b" / "config.json"
EXPORTER = EXAMPLES.parents[1] / "scripts" / "fxfit" / "export_hf.py"
TARGET_CLASS = "DummyTarget"
PARAMETERS_PER_TARGET = 5
PARAMETERS_READ = 200
LOG_PREFIX = "V0102 03:04:05.678000 901 torch/_inductor/graph.py:3114] [0/0] [__output_code] "


class FxGraph:
    def __init__(self) -> None:
        self.modules: list[dict[str, Any]] = []
        self.nodes: list[dict[str, Any]] = []
        self.module("", "DummyModel")
        self.module("layers", "ModuleList")
        self.input = self.node("hidden_states", "placeholder", "hidden_states")

    def module(self, path: str, class_name: str) -> str:
        self.modules.append({"name": path, "classes": [class_name, "Module"]})
        return path

    def node(self, name: str, op: str, target: str, *inputs: str) -> str:
        self.nodes.append(
            {"name": name, "op": op, "target": target, "args": [{"node": n} for n in inputs], "kwargs": {}}
        )
        return name

    def call_target(self, index: int, path: str, source: str) -> str:
        return self.node(f"layers_{index}", "call_module", self.module(path, TARGET_CLASS), source)

    def text(self, outputs: list[str], parameters: list[str]) -> str:
        self.node("output", "output", "output", *outputs)
        weights = [{"name": name, "kind": "parameter", "dtype": "float32", "shape": [1]} for name in parameters]
        return (
            json.dumps({"fx_graph_version": 1, "modules": self.modules, "weights": weights, "nodes": self.nodes}) + "\n"
        )


def chain(targets: int) -> str:
    """llm-compressor's tracing benchmark: a chain of targets, and many parameters of which few are read."""
    parameters = [f"trace_parameter_{index}" for index in range(PARAMETERS_PER_TARGET * targets)]

    def spread_over(count: int) -> list[int]:
        return [step * (count - 1) // (PARAMETERS_READ - 1) for step in range(PARAMETERS_READ)]

    read_before = dict(zip(spread_over(targets), spread_over(len(parameters)), strict=True))
    graph = FxGraph()
    hidden = graph.input
    for index in range(targets):
        path = f"layers.{index}"
        if index in read_before:
            name = parameters[read_before[index]]
            hidden = graph.node(f"add_{index}", "call_function", "add", hidden, graph.node(name, "get_attr", name))
            path = graph.module(path, "Wrapper") + ".target"
        hidden = graph.call_target(index, path, hidden)
    return graph.text([hidden], parameters)


def fan_out(targets: int) -> str:
    """Every target reads the one input, and every result is live until the output."""
    graph = FxGraph()
    return graph.text([graph.call_target(index, f"layers.{index}", graph.input) for index in range(targets)], [])


def kernel_log(kernels: int) -> str:
    """A TORCH_LOGS=output_code log of distinct kernels, whose metadata are the examples' in turn."""
    examples = json.loads((EXAMPLES / "kernels.json").read_text())
    lines = []
    for index in range(kernels):
        name = f"triton_poi_fused_{index}"
        meta = examples[index % len(examples)] | {"kernel_name": name}
        lines += [
            f"{name} = async_compile.triton('{name}', '''",
            "@triton_heuristics.pointwise(",
            f"    inductor_meta={meta!r},",
            ")",
            "@triton.jit",
            f"def {name}(in_ptr0, out_ptr0, x0_numel, X0BLOCK: tl.constexpr):",
            "    x0 = tl.program_id(0) * X0BLOCK + tl.arange(0, X0BLOCK)",
            "    tl.store(out_ptr0 + x0, tl.load(in_ptr0 + x0, x0 < x0_numel), x0 < x0_numel)",
            "''', device_str='npu')",
        ]
    return "".join(f"{LOG_PREFIX}{line}\n" for line in lines)


def program_json(export: Path) -> str:
    with zipfile.ZipFile(export) as archive:
        programs = [name for name in archive.namelist() if Path(name).match("models/*.json")]
        if len(programs) != 1:
            raise zipfile.BadZipFile(f"{export} has {len(programs)} programs under models/, and must have one")
        return archive.read(programs[0]).decode()

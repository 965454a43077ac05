"""The peers' jobs. Each function runs in an interpreter of its own, and imports PyTorch only if it needs it."""

import json
import operator
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from benchmarking.inputs import SMALL_EXPORT
from benchmarking.sampling import Job


def json_parsing(path: Path) -> dict[str, Job]:
    text = path.read_text()

    def load() -> Any:
        with path.open() as file:
            return json.load(file)

    return {"json.loads": Job(lambda: json.loads(text)), "json.load": Job(load)}


def load_export(export: Path) -> Any:
    import torch
    import transformers.modeling_outputs  # noqa: F401 (it registers the types that a Hugging Face model returns)

    return torch.export.load(export)


def export_loading(export: Path) -> dict[str, Job]:
    load_export(SMALL_EXPORT)  # The first load imports much of PyTorch.
    return {"torch.export.load": Job(lambda: load_export(export))}


def build_graph_module(described: dict[str, Any]) -> Any:
    """The chain as a torch.fx graph. It holds only the parameters that are read, and generates no code until run."""
    import torch
    from torch.fx._lazy_graph_module import _LazyGraphModule

    graph = torch.fx.Graph()
    nodes: dict[str, torch.fx.Node] = {}
    attributes: dict[str, Any] = {}
    for node in described["nodes"]:
        op, target = node["op"], node["target"]
        if op == "call_module":
            attributes[target] = torch.nn.Identity()
        elif op == "get_attr":
            attributes[target] = torch.nn.Parameter(torch.ones(1))
        elif op == "call_function":
            target = getattr(operator, target)
        args = tuple(nodes[argument["node"]] for argument in node["args"])
        nodes[node["name"]] = graph.create_node(op, target, args, name=node["name"])
    return _LazyGraphModule(attributes, graph)


def splitting(graph: Path, report: Path) -> dict[str, Job]:
    from torch.fx.passes.split_module import split_module

    module = build_graph_module(json.loads(graph.read_text()))
    subgraphs = json.loads(report.read_text())["graphs"][0]["partition"]["subgraphs"]
    home = {name: subgraph["index"] for subgraph in subgraphs for name in subgraph["nodes"]}

    def targets_in_each(split: Any) -> list[int]:
        parts = [split.get_submodule(node.target) for node in split.graph.nodes if node.op == "call_module"]
        return [sum(node.op == "call_module" for node in part.graph.nodes) for part in parts]

    return {"split_module": Job(lambda: split_module(module, module, lambda node: home[node.name]), targets_in_each)}


def plain_arguments(node: Any, convert_node: Callable[[Any], Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A call's arguments in built-in containers, which are the peers' fastest case."""

    def convert(argument: Any) -> Any:
        if isinstance(argument, list | tuple):
            return [convert(item) for item in argument]
        return convert_node(argument) if isinstance(argument, type(node)) else argument

    return tuple(map(convert, node.args)), {name: convert(value) for name, value in node.kwargs.items()}


def schema_job(calls: list[Any]) -> Job:
    import torch
    from torch.distributed.device_mesh import DeviceMesh
    from torch.distributed.tensor import DTensor, Replicate
    from torch.distributed.tensor._dtensor_spec import DTensorSpec, TensorMeta
    from torch.distributed.tensor._op_schema import OpSchema
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    mesh = DeviceMesh("cpu", [0])

    def traced(size: Any) -> Any:
        return size.node.hint if isinstance(size, torch.SymInt | torch.SymBool | torch.SymFloat) else size

    @cache  # As a DTensor has one spec, which keeps its hash.
    def spec_of(node: Any) -> Any:
        value = node.meta["val"]
        if not isinstance(value, torch.Tensor):
            return traced(value)
        meta = TensorMeta(torch.Size(map(traced, value.shape)), tuple(map(traced, value.stride())), value.dtype)
        return DTensorSpec(mesh, (Replicate(),), meta)

    propagator = DTensor._op_dispatcher.sharding_propagator
    infos = propagator.op_to_schema_info_for_single_dim_strategy | propagator.op_to_schema_info
    prepared = [(node.target, *plain_arguments(node, spec_of), infos.get(node.target)) for node in calls]

    def number_schemas() -> list[int]:
        known: dict[OpSchema, int] = {}
        return [known.setdefault(OpSchema(op, args, kwargs, info), len(known)) for op, args, kwargs, info in prepared]

    return Job(number_schemas, lambda numbers: (len(numbers), len(set(numbers))))


def call_handling(export: Path) -> dict[str, Job]:
    import optree
    import torch
    from torch.utils._pytree import arg_tree_leaves

    modules = load_export(export).graph_module.modules()
    nodes = [node for module in modules if isinstance(module, torch.fx.GraphModule) for node in module.graph.nodes]
    calls = [node for node in nodes if isinstance(node.target, torch._ops.OpOverload)]
    trees: list[Any] = [plain_arguments(call, lambda node: node) for call in calls]

    def values_read(leaves: list[list[Any]]) -> tuple[int, int]:
        return len(leaves), sum(isinstance(leaf, torch.fx.Node) for of_call in leaves for leaf in of_call)

    return {
        "OpSchema": schema_job(calls),
        "arg_tree_leaves": Job(lambda: [arg_tree_leaves(*args, **kwargs) for args, kwargs in trees], values_read),
        "optree.tree_leaves": Job(lambda: list(map(optree.tree_leaves, trees)), values_read),
    }

"""Writes a torch.fx.GraphModule as the plain FX JSON that fxfit reads."""

import json
import math
import operator
import re
from collections.abc import Iterator, Sequence

import torch
from torch import fx, nn

from fxfit import _fx_values
from fxfit._modules import class_names
from fxfit._output import StrPath, staged

__all__ = ["write_fx"]

_FX_GRAPH_VERSION = 1


def write_fx(
    graph_module: fx.GraphModule,
    output: StrPath,
    example_inputs: Sequence[object] | None = None,
    *,
    model: nn.Module | None = None,
) -> None:
    """Writes `graph_module` to the file `output`.

    Sizes come from running the graph on fake copies of `example_inputs`, its positional arguments, or else from the
    nodes' metadata. `model` is the module that was traced: it gives back the classes and weights that tracing drops.
    """
    if not isinstance(graph_module, fx.GraphModule):
        raise TypeError(f"expected a torch.fx.GraphModule, not {type(graph_module).__name__}: trace it first")
    if isinstance(example_inputs, torch.Tensor | dict):
        raise TypeError("example_inputs must be a tuple of the graph's positional arguments, such as (x,)")

    if example_inputs is None:
        values = {node: _fx_values.recorded_value(node) for node in graph_module.graph.nodes}
    else:
        values = _fx_values.propagated_values(graph_module, example_inputs)
    roots = [graph_module] if model is None else [model, graph_module]
    document = {
        "fx_graph_version": _FX_GRAPH_VERSION,
        "modules": _modules(roots),
        "weights": _weights(roots, graph_module),
        "nodes": [_node(node, values.get(node)) for node in graph_module.graph.nodes],
    }
    with staged(output) as draft:
        draft.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="ascii")


def _modules(roots: Sequence[nn.Module]) -> list[dict[str, object]]:
    modules: dict[str, nn.Module] = {}
    for root in roots:
        for name, module in root.named_modules(remove_duplicate=False):
            modules.setdefault(name, module)
    return [{"name": name, "classes": class_names(module)} for name, module in modules.items()]


def _named_tensors(roots: Sequence[nn.Module], graph_module: fx.GraphModule) -> Iterator[tuple[str, torch.Tensor]]:
    for root in roots:
        yield from root.named_parameters(remove_duplicate=False)
        yield from root.named_buffers(remove_duplicate=False)
    for node in graph_module.graph.find_nodes(op="get_attr"):
        attribute = operator.attrgetter(node.target)(graph_module)
        if isinstance(attribute, torch.Tensor):
            yield node.target, attribute


def _weights(roots: Sequence[nn.Module], graph_module: fx.GraphModule) -> list[dict[str, object]]:
    weights: dict[str, dict[str, object]] = {}
    first_names: dict[torch.Tensor, str] = {}  # Tensors hash by identity.
    for name, tensor in _named_tensors(roots, graph_module):
        if name in weights:
            continue
        weights[name] = {
            "name": name,
            "kind": "parameter" if isinstance(tensor, nn.Parameter) else "buffer",
            "dtype": _fx_values.dtype_name(tensor.dtype),
            "shape": _fx_values.hints(tensor.shape),
        }
        if first_names.setdefault(tensor, name) != name:
            weights[name]["tied_to"] = first_names[tensor]
    return list(weights.values())


def _node(node: fx.Node, value: _fx_values.Value | None) -> dict[str, object]:
    entry = {
        "name": node.name,
        "op": node.op,
        "target": _target(node.target),
        "args": _argument(node.args),
        "kwargs": {name: _argument(argument) for name, argument in node.kwargs.items()},
    }
    if value is not None and node.op != "output":
        entry["value"] = value
    return entry


def _target(target: object) -> str:
    if isinstance(target, str):
        return target
    if isinstance(target, torch._ops.HigherOrderOperator):
        return f"torch.ops.{target.namespace}.{target.name()}"
    if isinstance(target, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return f"torch.ops.{target}"
    return getattr(target, "__name__", type(target).__name__)


def _argument(argument: object) -> object:
    if isinstance(argument, fx.Node):
        return {"node": argument.name}
    if _is_json_scalar(argument):
        return argument
    if isinstance(argument, list | tuple):
        return [_argument(element) for element in argument]
    if isinstance(argument, slice):
        return {"slice": _argument((argument.start, argument.stop, argument.step))}
    if isinstance(argument, dict):
        if all(isinstance(key, str) for key in argument):
            return {"dict": {key: _argument(element) for key, element in argument.items()}}
        return _argument(list(argument.items()))  # As text, 1 and "1" would be one key, and an edge would be lost.
    # Without addresses, the same graph gives the same bytes.
    return {"repr": re.sub(r" at 0x[0-9a-f]+", "", repr(argument))}


def _is_json_scalar(argument: object) -> bool:
    if isinstance(argument, float):
        return math.isfinite(argument)
    if isinstance(argument, int):
        return -(2**63) <= argument < 2**63
    return argument is None or isinstance(argument, str)

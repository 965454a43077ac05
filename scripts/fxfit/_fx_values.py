"""Finds the `value` of each node of an FX graph: the sizes of its result, where they are known."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import fx, nn
from torch._subclasses import fake_tensor
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, ShapeEnv
from torch.fx.passes.shape_prop import TensorMetadata
from torch.utils import _pytree

TensorValue = dict[str, object]
Value = TensorValue | list[TensorValue | None]

NUMBER_TYPES = (int, float, complex, torch.SymInt, torch.SymFloat, torch.SymBool)
TENSORLESS_TYPES = (*NUMBER_TYPES, type(None), str, slice, torch.Size, torch.dtype, torch.device, torch.layout)

# What a valid graph raises when its sizes cannot be found without its data.
NEEDS_DATA = (
    GuardOnDataDependentSymNode,
    fake_tensor.DataDependentOutputException,
    fake_tensor.DynamicOutputShapeException,
    fake_tensor.UnsupportedOperatorException,
)


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def hints(sizes: Sequence[int | torch.SymInt]) -> list[Any]:
    """Reads a symbol's hint, or None, where int() would add a guard to the caller's graph."""
    return [size.node.hint if isinstance(size, torch.SymInt) else size for size in sizes]


def describe_tensor(tensor: object) -> TensorValue | None:
    if isinstance(tensor, TensorMetadata) and tensor.stride is not None:
        shape, stride = hints(tensor.shape), hints(tensor.stride)
    elif isinstance(tensor, torch.Tensor) and tensor.layout == torch.strided and not tensor.is_nested:
        shape, stride = hints(tensor.shape), hints(tensor.stride())
    else:
        return None
    if None in shape or None in stride:
        return None
    return {"dtype": dtype_name(tensor.dtype), "shape": shape, "stride": stride}


def holds_no_tensor(result: object) -> bool:
    # TensorMetadata is a tuple of numbers, but stands for a tensor.
    leaves = _pytree.tree_leaves(result, is_leaf=lambda part: isinstance(part, TensorMetadata))
    return all(isinstance(leaf, TENSORLESS_TYPES) for leaf in leaves)


def describe(result: object) -> Value | None:
    """None stands for unknown, which includes tensors nested deeper than the format can say."""
    if isinstance(result, torch.Tensor | TensorMetadata):
        return describe_tensor(result)
    if holds_no_tensor(result):
        return []
    if not isinstance(result, list | tuple):
        return None
    elements = [describe_tensor(element) for element in result]
    is_known = all(value or holds_no_tensor(element) for value, element in zip(elements, result, strict=True))
    return elements if is_known else None


def recorded_value(node: fx.Node) -> Value | None:
    """The value that make_fx or export, Dynamo, or ShapeProp left on the node."""
    for key in ("val", "example_value", "tensor_meta"):
        if key in node.meta:
            return describe(node.meta[key])
    return [] if node.meta.get("type") in (*TENSORLESS_TYPES, bool) else None


class ValueRecorder(fx.Interpreter):
    def __init__(self, graph_module: fx.GraphModule) -> None:
        super().__init__(graph_module)
        self.values: dict[fx.Node, Value | None] = {}
        self._not_run: set[fx.Node] = set()

    def run_node(self, n: fx.Node) -> Any:
        if n.op == "output" or not self._not_run.isdisjoint(n.all_input_nodes):
            self._not_run.add(n)
            return None
        try:
            result = super().run_node(n)
        except NEEDS_DATA:
            self._not_run.add(n)
            return None
        self.values[n] = describe(result)
        return result


class RecordingModule(nn.Module):
    """Gives functional_call a module whose weights it can swap while the graph is interpreted."""

    def __init__(self, graph_module: fx.GraphModule) -> None:
        super().__init__()
        self.graph_module = graph_module

    def forward(self, *inputs: object) -> dict[fx.Node, Value | None]:
        recorder = ValueRecorder(self.graph_module)
        recorder.run(*self.graph_module.graph.process_inputs(*inputs), enable_io_processing=False)
        return recorder.values


def propagated_values(graph_module: fx.GraphModule, inputs: Sequence[object]) -> dict[fx.Node, Value | None]:
    """Runs the graph on fake tensors. The weights are fake too, or an in-place operator would change the real ones."""
    mode = fake_tensor.FakeTensorMode(allow_non_fake_inputs=True, shape_env=ShapeEnv(), static_shapes=True)
    module = RecordingModule(graph_module)
    weights = dict(module.named_parameters()) | dict(module.named_buffers())
    fake_weights, fake_inputs = _pytree.tree_map_only(torch.Tensor, mode.from_tensor, (weights, tuple(inputs)))
    with mode, torch.no_grad():
        values: dict[fx.Node, Value | None] = torch.func.functional_call(module, fake_weights, fake_inputs)
    return values

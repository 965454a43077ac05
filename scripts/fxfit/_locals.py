"""Records how long Python's names keep each tensor of a traced model alive, which a graph does not show."""

import bisect
import itertools
import operator
import sys
from collections import UserDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.proxy_tensor import PythonKeyTracer

KEY = "fxfit_lifetime"
CONVERSION_CHECK = torch.ops.aten._assert_tensor_metadata.default


@dataclass
class Lifetime:
    """In steps, one for each node that the tracer makes. It lies in the node's `meta`, which export's passes keep."""

    made: int
    held_until: int


def model_frames(frame: FrameType | None) -> list[FrameType]:
    """The running frames within the call of the model, but not the tracer's own or ours."""
    frames, within_model = [], 0
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        if not module.startswith(("torch.", "fxfit.")) or module.startswith("torch.nn."):
            frames.append(frame)
        if module == "torch.nn.modules.module":
            within_model = len(frames)
        frame = frame.f_back
    return frames[:within_model]


def held_tensors(frames: list[FrameType]) -> Iterator[torch.Tensor]:
    """Those in a name, or in a container that a name holds."""
    pending = [held for frame in frames for held in frame.f_locals.values()]
    seen = set()
    while pending:
        held = pending.pop()
        kind = type(held)
        if issubclass(kind, torch.Tensor):
            yield held
        elif issubclass(kind, (tuple, list, dict, UserDict)) and id(held) not in seen:
            seen.add(id(held))
            pending.extend(held.values() if isinstance(held, (dict, UserDict)) else held)


@contextmanager
def recording() -> Iterator[None]:
    """Gives each node that `torch.export.export` traces within the block its lifetime."""
    create_node = PythonKeyTracer.create_node
    steps = itertools.count()

    def create_and_record(tracer: Any, *arguments: Any, **keywords: Any) -> fx.Node:
        node = create_node(tracer, *arguments, **keywords)
        step = next(steps)
        node.meta[KEY] = Lifetime(step, step)
        if is_call(node):
            for tensor in {id(held): held for held in held_tensors(model_frames(sys._getframe(1)))}.values():
                if (slot := tracer.tensor_tracker.get(tensor)) is not None:
                    slot.proxy.node.meta[KEY].held_until = step
        return node

    PythonKeyTracer.create_node = create_and_record
    try:
        yield
    finally:
        PythonKeyTracer.create_node = create_node


def is_call(node: fx.Node) -> bool:
    """Whether an archive lists it among its nodes. There, an element of a tuple is a result of the tuple's node."""
    return node.op == "call_function" and node.target is not operator.getitem


def step_of(node: fx.Node) -> int:
    """0 for a node that a pass added after tracing."""
    return int(node.meta[KEY].made) if KEY in node.meta else 0


def nodes_by_step(program: torch.export.ExportedProgram) -> dict[int, fx.Node]:
    return {step_of(node): node for node in program.graph.nodes if KEY in node.meta}


def is_traced_tensor(node: fx.Node) -> bool:
    return KEY in node.meta and isinstance(node.meta.get("val"), torch.Tensor)


def calls_with_steps(program: torch.export.ExportedProgram) -> dict[fx.Node, int]:
    """An added call has the step of the one before it, but the check of a conversion has that of the conversion."""
    calls = list(filter(is_call, program.graph.nodes))
    steps = (step_of(call.next if call.target is CONVERSION_CHECK else call) for call in calls)
    return dict(zip(calls, itertools.accumulate(steps, max), strict=True))


def held_until(program: torch.export.ExportedProgram) -> dict[str, int]:
    """For each tensor that outlives its last use: the position of the last call during which it is held."""
    calls = calls_with_steps(program)
    positions, steps = {call: position for position, call in enumerate(calls)}, list(calls.values())
    inputs = program.graph_signature.user_inputs
    held = {}
    for node in filter(is_traced_tensor, program.graph.nodes):
        last = bisect.bisect_right(steps, node.meta[KEY].held_until) - 1
        producer = node.all_input_nodes[0] if node.target is operator.getitem else node
        last_use = max([positions.get(producer, -1), *(positions.get(user, len(steps)) for user in node.users)])
        if last > last_use and (node.op != "placeholder" or node.name in inputs):
            held[node.name] = last
    return held

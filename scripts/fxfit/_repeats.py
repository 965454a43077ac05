"""The short export: a layer that would trace like an earlier one becomes one node, which fxfit replaces by a copy."""

import functools
import itertools
import operator
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx, nn
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.experimental import proxy_tensor
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils import _pytree

from fxfit import _layers, _locals
from fxfit._layers import Layer, Setting, are_equal, leaves

torch.library.define("fxfit::repeat_layer", "(Tensor[] operands) -> Tensor[]")

# What a layer may take beside tensors. Any other object could change between two calls, unseen.
INERT = (type(None), bool, int, float, str, type, torch.SymInt, torch.dtype, torch.device, torch.Tensor, nn.Module)
NUMBERS = (int, float, bool, torch.SymInt, torch.SymFloat, torch.SymBool)
LATE_STEMS = ("_assert_tensor_metadata_default", "getitem")


@dataclass
class Call:
    """The arguments of a layer."""

    tensors: list[torch.Tensor]  # Those that are traced, each once.
    form: dict[Hashable, object]  # By place: each of those as its position and type, and anything else as it is.

    @staticmethod
    def of(arguments: object) -> "Call":
        found: dict[Any, Any] = leaves(arguments)
        tensors = {id(leaf): leaf for leaf in found.values() if isinstance(leaf, FakeTensor)}
        forms = {
            key: (position, tensor.dtype, tensor.device, tuple(tensor.shape), tensor.stride())
            for position, (key, tensor) in enumerate(tensors.items())
        }
        return Call(list(tensors.values()), {place: forms.get(id(leaf), leaf) for place, leaf in found.items()})


@dataclass
class Template:
    """A traced call of a layer, which later ones may repeat."""

    layer: Layer
    call: Call
    settings: set[Setting]
    steps: range
    operands: dict[int, fx.Node]  # By position in the call: the tensors that it reads.
    # What it returns, and arguments that an operator wrote to or returned as they were, and so gave a new node.
    results: list[tuple[torch.Tensor, fx.Node]]
    output: object
    name_counts: dict[str, tuple[int, int]]  # For each stem of a node's name: its last number before and after.
    copies: list[tuple[fx.Node, dict[str, int]]] = field(default_factory=list)

    def fits(self, layer: Layer, call: Call) -> bool:
        return (
            layer.structure == self.layer.structure
            and are_equal(call.form, self.call.form)
            and all(are_equal(layer.setting(setting), self.layer.setting(setting)) for setting in self.settings)
        )


def node_of(tensor: torch.Tensor, tracer: Any) -> fx.Node | None:
    slot = tracer.tensor_tracker.get(tensor)
    return None if slot is None else slot.proxy.node


def is_about_sizes(node: fx.Node) -> bool:
    """Export computes and checks each size once, so all layers share such a node."""
    return node.target is torch.ops.aten._assert_scalar.default or isinstance(node.meta.get("val"), NUMBERS)


def can_be_copied(node: fx.Node) -> bool:
    """Not a constant, a nested graph, a change of mode, or a size that depends on data."""
    is_plain = isinstance(node.target, torch._ops.OpOverload) or node.target is operator.getitem
    return (is_plain or is_about_sizes(node)) and not free_unbacked_symbols(
        [leaf for leaf in _pytree.tree_leaves(node.meta.get("val")) if isinstance(leaf, (*NUMBERS, torch.Tensor))]
    )


class Repeats:
    """Stands between a model and its layers while it is traced."""

    def __init__(self, model: nn.Module) -> None:
        self.uncalled = {id(vars(layer.modules[0])): layer for layer in _layers.find_twins(model)}
        self.templates: list[Template] = []

    @contextmanager
    def skipping(self) -> Iterator[None]:
        classes = {type(layer.modules[0]) for layer in self.uncalled.values()}
        own_forwards = {kind: vars(kind).get("forward") for kind in classes}
        for kind, forward in {kind: kind.forward for kind in classes}.items():
            kind.forward = self.intercept(forward)
        try:
            yield
        finally:
            for kind, own in own_forwards.items():
                setattr(kind, "forward", own) if own else delattr(kind, "forward")

    def intercept(self, forward: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(forward)
        def forward_or_repeat(module: nn.Module, *arguments: object, **keywords: object) -> object:
            layer = self.uncalled.pop(id(vars(module)), None)
            tracer = getattr(proxy_tensor.get_proxy_mode(), "tracer", None)
            if layer is None or not is_plain_call(layer, (arguments, keywords), tracer):
                return forward(module, *arguments, **keywords)
            call = Call.of((arguments, keywords))
            if template := next((known for known in self.templates if known.fits(layer, call)), None):
                return repeat(template, call, tracer)
            return self.record(layer, (arguments, keywords), lambda: forward(module, *arguments, **keywords), tracer)

        return forward_or_repeat

    def record(self, layer: Layer, arguments: object, run: Callable[[], object], tracer: Any) -> object:
        """Runs the layer, and keeps it as a template if all that it does shows in its nodes and its output."""
        call, attributes = Call.of(arguments), layer.attributes()
        operands = [node_of(tensor, tracer) for tensor in call.tensors]
        names = tracer.graph._graph_namespace
        counts_before, last_before = dict(names._base_count), next(reversed(tracer.graph.nodes))
        with _layers.settings_read(layer) as settings:
            output = run()

        nodes = dict.fromkeys(itertools.takewhile(lambda node: node is not last_before, reversed(tracer.graph.nodes)))
        read = {source for node in nodes for source in node.all_input_nodes if source not in nodes}
        returned = _pytree.tree_leaves(output)
        known = {id(tensor): tensor for tensor in (*call.tensors, *returned) if isinstance(tensor, torch.Tensor)}
        results = [(tensor, node) for tensor in known.values() if (node := node_of(tensor, tracer)) in nodes]
        after = Call.of(arguments)
        if (
            results
            and known.keys() == {id(tensor) for tensor in (*call.tensors, *(tensor for tensor, _ in results))}
            and all(isinstance(leaf, INERT) for leaf in returned)
            and all(map(can_be_copied, nodes))
            and all(source in operands or source.op == "placeholder" or is_about_sizes(source) for source in read)
            and are_equal((after.form, after.tensors, layer.attributes()), (call.form, call.tensors, attributes))
        ):
            self.templates.append(
                Template(
                    layer,
                    call,
                    settings,
                    range(_locals.step_of(last_before) + 1, _locals.step_of(next(iter(nodes))) + 1),
                    {position: node for position, node in enumerate(operands) if node and node in read},
                    results,
                    _pytree.tree_map(lambda leaf: leaf, output),  # The caller may change its containers.
                    {
                        # The first name is the bare stem, unless Python has a use for that.
                        stem: (counts_before.get(stem, -1 if stem in names._used_names else 0), count)
                        for stem, count in names._base_count.items()
                        if count != counts_before.get(stem)
                    },
                )
            )
        return output

    def describe(self, program: torch.export.ExportedProgram) -> list[dict[str, object]]:
        """The `repeats` of fxfit.json."""
        calls = _locals.calls_with_steps(program)
        positions = {_locals.step_of(node): position for position, node in enumerate(calls)}
        names = {_locals.step_of(node): node.name for node in program.graph.nodes if _locals.is_traced_tensor(node)}
        return [
            {
                "module": template.layer.path,
                "nodes": [
                    at
                    for at, (node, step) in enumerate(calls.items())
                    if step in template.steps and not is_about_sizes(node)
                ],
                "operands": [names[_locals.step_of(node)] for node in template.operands.values()],
                "results": [names[_locals.step_of(node)] for _, node in template.results],
                "copies": [
                    {"node": positions[_locals.step_of(node)], "name_shifts": shifts}
                    for node, shifts in template.copies
                ],
            }
            for template in self.templates
            if template.copies
        ]

    def number_in_order(self, program: torch.export.ExportedProgram, stem: str) -> None:
        """For nodes that export names after tracing, when it can no longer leave room for those of the copies."""
        calls = _locals.calls_with_steps(program)
        steps = {
            node: calls.get(node, _locals.step_of(node))
            for node in program.graph.nodes
            if re.fullmatch(rf"{stem}(_[0-9]+)?", node.name)
        }
        stand_ins = {
            _locals.step_of(node): (shifts, [original for original, step in steps.items() if step in template.steps])
            for template in self.templates
            for node, shifts in template.copies
        }
        numbers: dict[fx.Node, int] = {}
        count = 0
        for node in program.graph.nodes:
            shifts, originals = stand_ins.get(_locals.step_of(node), ({}, []))
            if node in steps:
                numbers[node] = count
                count += 1
            elif originals:
                shifts[stem] = count - numbers[originals[0]]
                count += len(originals)
        names = {node.name: f"{stem}_{number}" if number else stem for node, number in numbers.items()}
        for named in (*numbers, *{id(spec.arg): spec.arg for spec in program.graph_signature.output_specs}.values()):
            named.name = names.get(named.name, named.name)


def is_plain_call(layer: Layer, arguments: object, tracer: Any) -> bool:
    """Whether its nodes would go into the main graph under its own path, and no hook watches its insides."""
    return (
        tracer is not None
        and tracer.scope.module_path.removeprefix("_export_root.") == layer.path
        and torch.is_grad_enabled()
        and not torch._C._is_any_autocast_enabled()
        and not layer.has_inner_hooks()
        and all(isinstance(leaf, INERT) for leaf in leaves(arguments).values())
    )


def repeat(template: Template, call: Call, tracer: Any) -> object:
    """Adds the node that stands for a copy of the template, and returns what the layer would."""
    ours = {id(theirs): tensor for theirs, tensor in zip(template.call.tensors, call.tensors, strict=True)}
    with proxy_tensor.disable_proxy_modes_tracing():
        for tensor, _ in template.results:
            if id(tensor) not in ours:
                ours[id(tensor)] = proxy_tensor.snapshot_fake(tensor)
    results = [ours[id(tensor)] for tensor, _ in template.results]
    operands = [tracer.tensor_tracker[call.tensors[position]].proxy for position in template.operands]
    stand_in = tracer.create_proxy("call_function", torch.ops.fxfit.repeat_layer.default, (operands,), {})
    proxy_tensor.set_meta(stand_in, results)
    for position, tensor in enumerate(results):
        element = tracer.create_proxy("call_function", operator.getitem, (stand_in, position), {}, name="repeated")
        proxy_tensor.track_tensor_tree(tensor, element, constant=None, tracer=tracer)

    # The copy's nodes are numbered as in the whole program, and so are those that follow.
    counts = tracer.graph._graph_namespace._base_count
    shifts = {stem: counts[stem] - before for stem, (before, _) in template.name_counts.items()}
    counts.update({stem: after + shifts[stem] for stem, (_, after) in template.name_counts.items()})
    template.copies.append((stand_in.node, shifts))
    return _pytree.tree_map(lambda leaf: ours.get(id(leaf), leaf), template.output)

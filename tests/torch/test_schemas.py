"""Signatures, schema keys and attention labels, against PyTorch's own pytree and DTensor's OpSchema."""

import collections
import dataclasses
import enum

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Replicate
from torch.distributed.tensor._dtensor_spec import DTensorSpec, TensorMeta
from torch.distributed.tensor._op_schema import OpSchema
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils import _pytree as pytree

aten = torch.ops.aten
Pair = collections.namedtuple("Pair", ["key", "value"])
pytree._register_namedtuple(Pair, serialized_type_name="test_schemas.Pair")


@dataclasses.dataclass
class Batch:
    tokens: torch.Tensor
    unused: torch.Tensor | None
    mask: torch.Tensor


torch.export.register_dataclass(Batch, serialized_type_name="test_schemas.Batch")


class Side(enum.Enum):
    LEFT = 1


class Function(torch.nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.forward = forward


@pytest.fixture
def report_of(fxfit_report, tmp_path):
    def run(program, *options):
        torch.export.save(program, tmp_path / "model.pt2")
        return fxfit_report("schemas", tmp_path / "model.pt2", *options)["graphs"][0]

    return run


@pytest.fixture(scope="module")
def mesh():
    dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    yield DeviceMesh("cpu", [0])
    dist.destroy_process_group()


def calls_of(program):
    for module in program.graph_module.modules():
        if isinstance(module, torch.fx.GraphModule):
            yield from (node for node in module.graph.nodes if isinstance(node.target, torch._ops.OpOverload))


def arguments_of(node, for_tensor):
    def convert(argument):
        if isinstance(argument, list | tuple):
            return [convert(item) for item in argument]
        value = argument.meta["val"] if isinstance(argument, torch.fx.Node) else argument
        return for_tensor(value) if isinstance(value, torch.Tensor) else value

    return tuple(map(convert, node.args)), {name: convert(value) for name, value in node.kwargs.items()}


def exact_key(node):
    args, kwargs = arguments_of(node, lambda tensor: (tensor.dtype, tensor.shape, tensor.stride()))
    names = [argument.name for argument in node.target._schema.arguments]
    return repr(sorted((dict(zip(names, args, strict=False)) | kwargs).items()))


def dtensor_key(node, mesh):
    def spec(tensor):
        return DTensorSpec(mesh, (Replicate(),), TensorMeta(tensor.shape, tensor.stride(), tensor.dtype))

    propagator = DTensor._op_dispatcher.sharding_propagator
    infos = propagator.op_to_schema_info_for_single_dim_strategy | propagator.op_to_schema_info
    return OpSchema(node.target, *arguments_of(node, spec), schema_info=infos.get(node.target))


def near_misses(x, index):
    return (
        [x + 1, x + 1.0, x + True, x + 2, x.add(x, alpha=2), x.add(x, alpha=3), x.t() + 1, x.double() + 1],
        [x.sum(0), x.sum(1), x.sum(0, keepdim=True), x.sum(0, dtype=torch.float64), x.softmax(0), x.softmax(1)],
        [x.sort(dim=0, stable=True)[0], x.sort(dim=1, stable=True)[0], x.clone(memory_format=torch.preserve_format)],
        [x.clone(), x[index], x[:, index], torch.cat([x, x]), torch.cat([x, x], 1), torch.cat([x, x, x])],
        [x.masked_fill(x > 0, float("inf")), x.masked_fill(x > 0, float("-inf")), x.clamp(min=0), x.clamp(max=0)],
        [torch.zeros_like(x, dtype=torch.int8), torch.zeros_like(x), F.gelu(x), F.gelu(x, approximate="tanh")],
        torch.cond(x.sum() > 0, lambda y: y + 1, lambda y: y.cos(), (x,)),
    )


def encoder():
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    return torch.export.export(torch.nn.TransformerEncoder(layer, 2), (torch.ones(2, 3, 8),))


def convolutions():
    layers = [torch.nn.Conv2d(4, 4, 3, padding=1), torch.nn.BatchNorm2d(4), torch.nn.Conv2d(4, 4, 3, padding="same")]
    model = torch.nn.Sequential(*layers, *layers, torch.nn.MaxPool2d(2), torch.nn.Upsample(scale_factor=2))
    return torch.export.export(model.eval(), (torch.ones(1, 4, 6, 6),)).run_decompositions()


def variations():
    return torch.export.export(Function(near_misses), (torch.ones(4, 4), torch.tensor([0, 1])))


@pytest.mark.parametrize("export", [encoder, convolutions, variations])
def test_both_keys_group_calls_as_pytorch_does(export, report_of, mesh):
    program = export()
    for kind, key in (("exact", exact_key), ("dtensor", lambda node: dtensor_key(node, mesh))):
        expected = collections.Counter((str(node.target), key(node)) for node in calls_of(program))
        entries = report_of(program, "--schema-key", kind)["schemas"]["entries"]
        assert sorted((entry["op"], entry["count"]) for entry in entries) == sorted(
            (op, count) for (op, _), count in expected.items()
        ), kind


def tensor():
    return torch.ones(2)


def test_names_are_python_expressions_for_their_leaves(report_of):
    def forward(x, past, scale, *rest, batch, extras):
        return {"logits": x * scale, "two words": x + 1, "past": (Pair(x + 2, x + 3),), "batch": Batch(-x, None, x * x)}

    extras = {"it's": tensor(), 3: [tensor()], Side.LEFT: tensor(), "ordered": collections.OrderedDict(a=tensor())}
    extras["default"] = collections.defaultdict(list, b=tensor())
    args = (tensor(), [Pair(tensor(), tensor())], 2.0, tensor(), (tensor(),))
    kwargs = {"batch": Batch(tensor(), None, tensor()), "extras": extras}
    signature = report_of(torch.export.export(Function(forward), args, kwargs))["signature"]

    scope = dict(zip(["x", "past", "scale", "rest_0", "rest_1"], args, strict=True)) | kwargs | {"Side": Side}
    assert [id(eval(name, scope)) for name in signature["inputs"]] == list(map(id, pytree.tree_leaves((args, kwargs))))
    assert signature["outputs"] == [
        "logits",
        "output['two words']",
        "past[0].key",
        "past[0].value",
        "batch.tokens",
        "batch.mask",
    ]


@pytest.mark.parametrize(
    ("forward", "outputs"),
    [
        (lambda x: x + 1, ["output"]),
        (lambda x: (x + 1, [x + 2, None]), ["output[0]", "output[1][0]", "output[1][1]"]),
        (lambda x: Pair(x.add_(1), x + 2), ["key", "value"]),
    ],
)
def test_output_names(forward, outputs, report_of):
    program = torch.export.export(Function(forward), (tensor(),))
    assert report_of(program)["signature"] == {"inputs": ["x"], "outputs": outputs}


def test_forward_and_backward_kernels_share_a_label(report_of):
    def forward(q, k, mask):
        out, rows = aten._scaled_dot_product_flash_attention_for_cpu(q, k, k, is_causal=True)
        grads = aten._scaled_dot_product_flash_attention_for_cpu_backward(out, q, k, k, out, rows, 0.0, True)
        masked = F.scaled_dot_product_attention(q, k, k, mask, enable_gqa=True)
        q, k = q.transpose(1, 2), k.transpose(1, 2)
        windowed = aten._flash_attention_forward(q, k, k, None, None, 5, 7, 0.0, False, False, window_size_left=3)
        return grads, masked, windowed[0]

    inputs = (torch.ones(3, 4, 5, 8), torch.ones(3, 2, 7, 8), torch.ones(5, 7, dtype=torch.bool))
    entries = report_of(torch.export.export(Function(forward), inputs))["schemas"]["entries"]
    assert {entry["op"]: entry["label"] for entry in entries if entry["label"]} == {
        "aten._scaled_dot_product_flash_attention_for_cpu.default": "B3 Hq4 Hkv2 Q5 K7 D8 C",
        "aten._scaled_dot_product_flash_attention_for_cpu_backward.default": "B3 Hq4 Hkv2 Q5 K7 D8 C",
        "aten.scaled_dot_product_attention.default": "B3 Hq4 Hkv2 Q5 K7 D8 M",
        "aten._flash_attention_forward.default": "B3 Hq4 Hkv2 Q5 K7 D8 W3 N",
    }

import json
import math

import pytest
import torch
from fxfit.write_fx import write_fx
from torch import fx, nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.passes.shape_prop import ShapeProp


@pytest.fixture
def write(tmp_path):
    """Returns the written document, each of its lists keyed by name."""

    def run(*arguments, **options):
        write_fx(arguments[0], tmp_path / "graph.json", *arguments[1:], **options)
        document = json.loads((tmp_path / "graph.json").read_text(), parse_constant=pytest.fail)
        assert document.pop("fx_graph_version") == 1
        return {key: {entry["name"]: entry for entry in entries} for key, entries in document.items()}

    return run


def values(document):
    return {name: node["value"] for name, node in document["nodes"].items() if "value" in node}


def tensor(shape, stride, dtype="float32"):
    return {"dtype": dtype, "shape": shape, "stride": stride}


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4, bias=False)

    def forward(self, x):
        return self.linear(x).relu()


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = Block(), Block()
        self.second.linear.weight = self.first.linear.weight
        self.again = self.first
        self.unused = nn.Linear(1, 2, bias=False)

    def forward(self, x):
        return self.again(self.second(self.first(x))) + torch.ones(4)


def halves(x):
    left, right = x.t().chunk(2)
    return left * x.size(0), right.shape


HALVES = {
    "x": tensor([3, 4], [4, 1]),
    "t": tensor([4, 3], [1, 4]),
    "chunk": [tensor([2, 3], [1, 4])] * 2,
    "getitem": tensor([2, 3], [1, 4]),
    "getitem_1": tensor([2, 3], [1, 4]),
    "size": [],
    "mul": tensor([2, 3], [1, 2]),
    "getattr_1": [],
}


def test_sizes_from_example_inputs(write):
    assert values(write(fx.symbolic_trace(halves), (torch.ones(3, 4),))) == HALVES


def test_sizes_from_shape_prop(write):
    graph = fx.symbolic_trace(halves)
    ShapeProp(graph).propagate(torch.ones(3, 4))
    assert values(write(graph)) == HALVES


def test_no_sizes_are_made_up(write):
    assert values(write(fx.symbolic_trace(halves))) == {}


def test_symbolic_sizes_are_written_as_their_hints_without_adding_guards(write):
    graph = make_fx(lambda x: (x + x).nonzero(), tracing_mode="symbolic")(torch.ones(5, 3))
    document = write(graph)
    assert document["nodes"]["add"]["target"] == "torch.ops.aten.add.Tensor"
    assert values(document) == {"x_1": tensor([5, 3], [3, 1]), "add": tensor([5, 3], [3, 1])}
    assert not graph.shape_env.guards


def test_graph_given_to_a_compile_backend(write):
    documents = []
    torch.compile(lambda x: x.sin(), backend=lambda graph, _: documents.append(write(graph)) or graph)(torch.ones(2))
    assert values(documents[0])["sin"] == tensor([2], [1])


def test_exported_module_with_a_higher_order_operator(write):
    class Branch(nn.Module):
        def forward(self, x):
            return torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))

    graph = torch.export.export(Branch(), (torch.ones(2),)).module()
    for inputs in (None, (torch.ones(2),)):
        document = write(graph, inputs)
        assert document["nodes"]["cond"]["target"] == "torch.ops.higher_order.cond"
        assert values(document)["gt"] == tensor([], [], "bool")
        assert document["weights"] == {}


def test_what_depends_on_data_is_unknown_and_the_rest_is_not(write):
    def function(x):
        return x.nonzero() + 1, x.equal(x) * x, x.cos()

    assert values(write(fx.symbolic_trace(function), (torch.ones(3),))).keys() == {"x", "cos"}


def test_tuple_elements_that_are_no_tensor_are_null_and_nested_tensors_are_unknown(write):
    graph = fx.symbolic_trace(lambda flat, nested: (flat, nested))
    x = torch.ones(2)
    assert values(write(graph, ((x, 3, None), (x, (x, x))))) == {"flat": [tensor([2], [1]), None, None]}


def test_example_inputs_take_no_memory_and_change_no_weight(write):
    model = nn.Sequential(nn.BatchNorm1d(4)).train()
    huge = torch.ones(1, 4).expand(2**40, 4)
    assert values(write(fx.symbolic_trace(model), (huge,)))["_0"]["shape"] == [2**40, 4]
    assert model[0].num_batches_tracked.item() == 0 and not model[0].running_mean.any()


def test_meta_model(write):
    with torch.device("meta"):
        model, x = Block().bfloat16(), torch.ones(2, 4, dtype=torch.bfloat16)
    assert values(write(fx.symbolic_trace(model), (x,)))["relu"] == tensor([2, 4], [4, 1], "bfloat16")


def test_every_kind_of_argument(write):
    graph = fx.Graph()
    x = graph.placeholder("x")
    arguments = (True, 1.0, -math.inf, math.nan, 2**70, [x, ()], slice(x, None, 2), ..., torch.half, {"k": x}, {1: x})
    graph.output(graph.call_function(max, arguments, {"key": None}))
    node = write(fx.GraphModule({}, graph))["nodes"]["max_1"]
    x = {"node": "x"}
    assert (node["op"], node["target"], node["kwargs"]) == ("call_function", "max", {"key": None})
    assert json.dumps(node["args"][:2]) == "[true, 1.0]"
    assert node["args"][2:5] == [{"repr": "-inf"}, {"repr": "nan"}, {"repr": str(2**70)}]
    assert node["args"][5:7] == [[x, []], {"slice": [x, None, 2]}]
    assert node["args"][7:] == [{"repr": "Ellipsis"}, {"repr": "torch.float16"}, {"dict": {"k": x}}, [[1, x]]]


def test_tied_weights_shared_modules_and_constants_keep_their_names(write):
    model = Tied()
    document = write(fx.symbolic_trace(model), (torch.ones(2, 4),), model=model)
    assert document["modules"]["again"]["classes"] == document["modules"]["first"]["classes"] == ["Block", "Module"]
    assert {name: (weight["kind"], weight.get("tied_to")) for name, weight in document["weights"].items()} == {
        "first.linear.weight": ("parameter", None),
        "second.linear.weight": ("parameter", "first.linear.weight"),
        "again.linear.weight": ("parameter", "first.linear.weight"),
        "unused.weight": ("parameter", None),
        "_tensor_constant0": ("buffer", None),
    }


def test_ties_survive_without_the_model(write):
    weights = write(fx.symbolic_trace(Tied()))["weights"]
    assert weights["second.linear.weight"]["tied_to"] == "first.linear.weight"


@pytest.mark.parametrize(
    ("graph", "inputs", "error", "cause"),
    [
        (Block(), None, TypeError, "trace it first"),
        (fx.symbolic_trace(Block()), torch.ones(1, 4), TypeError, "must be a tuple"),
        (fx.symbolic_trace(Block()), (torch.ones(2, 5),), RuntimeError, "While executing %linear"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, graph, inputs, error, cause):
    with pytest.raises(error, match=cause):
        write_fx(graph, tmp_path / "graph.json", inputs)
    assert not list(tmp_path.iterdir())


def test_fxfit_partitions_the_graph_and_counts_a_tied_weight_once(tmp_path, fxfit_report):
    model = Tied()
    write_fx(fx.symbolic_trace(model), tmp_path / "graph.json", (torch.ones(2, 4),), model=model)
    graph = fxfit_report("check", tmp_path / "graph.json", "--targets", "Linear")["graphs"][0]
    assert len(graph["partition"]["subgraphs"]) == 4
    assert graph["weight_bytes"] == 4 * (4 * 4 + 4)


def test_fxfit_measures_an_aten_graph(tmp_path, fxfit_report):
    def function(x):
        left, right = x.exp().chunk(2)
        return (left * right).clamp(max=math.inf)

    write_fx(make_fx(function, tracing_mode="symbolic")(torch.ones(8, 4)), tmp_path / "graph.json")
    # x, exp and the product, which is half their size.
    assert fxfit_report("check", tmp_path / "graph.json")["graphs"][0]["peak_activation_bytes"] == 128 + 128 + 64

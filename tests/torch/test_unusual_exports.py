"""Programs that PyTorch exports and that are easy to refuse or to count too low."""

import pytest
import torch
from exported import Function
from torch.export import Dim
from torch.testing._internal.two_tensor import TwoTensor


@pytest.fixture
def check(tmp_path, fxfit_report):
    """Saves a program, and returns its graph's report."""

    def run(program, *options):
        torch.export.save(program, tmp_path / "program.pt2")
        return fxfit_report("check", tmp_path / "program.pt2", *options)["graphs"][0]

    return run


def export(function, example, dynamic=None):
    return torch.export.export(Function(function, ()), (example,), dynamic_shapes=dynamic and ((dynamic,),))


def test_a_size_that_falls_as_the_data_grows(check):
    def pad(count):
        kept = count.item()
        torch._check(kept >= 24)
        torch._check(kept <= 1000)
        return torch.zeros(1024 - kept, 256)

    assert check(export(pad, torch.tensor(500)))["peak_activation_bytes"] == 8 + 1000 * 256 * 4


@pytest.mark.parametrize("size", [lambda n: n | 255, lambda n: (n + 63) & ~63, lambda n: n << 2])
def test_bitwise_operators_in_a_size(check, size):
    program = export(lambda x: x.new_zeros(size(x.shape[0])), torch.ones(10), {0: Dim.AUTO})
    assert check(program, "--shape", "inputs_0=300")["peak_activation_bytes"] == 4 * (300 + size(300))


def test_a_symbol_that_is_only_a_stride_grows_with_the_rows(check):
    program = export(torch.sin, torch.ones(4, 20)[:, :8], {0: Dim.AUTO, 1: Dim.AUTO})
    assert check(program, "--shape", "inputs_0=100x5000")["peak_activation_bytes"] == 2 * 100 * 5000 * 4


def test_an_integer_past_64_bits(check):
    program = export(lambda x: x * 2**63, torch.ones(10))
    assert check(program)["peak_activation_bytes"] == 80


@pytest.mark.parametrize("name", ["a;b", "a,b"])
def test_separators_in_a_modules_name(check, name):
    model = torch.nn.Sequential()
    model.add_module(name, torch.nn.Sequential(torch.nn.Linear(4, 4)))
    graph = check(torch.export.export(model, (torch.ones(4),)), "--targets", "Linear")
    assert graph["partition"]["subgraphs"][-1]["targets"] == [f"{name}.0"]


def two_tensors():
    return TwoTensor(torch.ones(8, 8), torch.ones(8, 8))


def test_a_subclass_as_an_input_has_no_known_size(check):
    assert check(export(torch.sin, two_tensors()))["peak_activation_bytes"] is None


def test_a_subclass_as_a_weight_has_a_size_once_it_is_unwrapped(check):
    model = torch.nn.Linear(8, 8, bias=False)
    model.weight = torch.nn.Parameter(two_tensors())
    program = torch.export.export(model, (torch.ones(8, 8),))
    assert check(program)["weight_bytes"] is None
    assert check(program.run_decompositions())["weight_bytes"] == 2 * 8 * 8 * 4

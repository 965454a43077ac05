"""Seeded programs of views, copies, in-place and multi-output operators, which hold for any sizes of their input."""

import random

import torch
import torch.nn.functional as F

# Each step takes a tensor and two of its dimensions.
VIEWS = [
    lambda x, a, b: x.transpose(a, b),
    lambda x, a, b: x.movedim(a, b),
    lambda x, a, b: x.unsqueeze(a),
    lambda x, a, b: x.select(a, 0),
    lambda x, a, b: x.narrow(a, 0, 1),
    lambda x, a, b: x[..., ::2],
    lambda x, a, b: x.unsqueeze(a).expand(*x.shape[:a], 3, *x.shape[a:]),
    lambda x, a, b: x.diagonal(0, a, b),
    lambda x, a, b: x.detach(),
    lambda x, a, b: x.unflatten(-1, (2, -1)),
    lambda x, a, b: x.unfold(-1, 2, 1),
]
VIEWS_IF_POSSIBLE = [
    lambda x, a, b: x.reshape(-1, x.shape[-1]),
    lambda x, a, b: x.reshape(x.shape[0], -1),
    lambda x, a, b: x.flatten(min(a, b), max(a, b)),
    lambda x, a, b: x.ravel(),
    lambda x, a, b: x.contiguous(),
    lambda x, a, b: x.contiguous(memory_format=torch.channels_last),
    lambda x, a, b: x.to(memory_format=torch.channels_last),
    lambda x, a, b: x.to(torch.float32),
    lambda x, a, b: x.to(torch.bfloat16),
    lambda x, a, b: x.to(x.dtype, copy=True),
    lambda x, a, b: x.type_as(x.new_ones(1, dtype=torch.float32)),
    lambda x, a, b: F.dropout(x, 0.5, training=a == 0),
    lambda x, a, b: F.dropout(x, 0.0, training=True),
    lambda x, a, b: torch.einsum("...ij->...ji", x),
    lambda x, a, b: torch.einsum("...ij->...j", x),
    lambda x, a, b: x.to_dense(),
    lambda x, a, b: x.sum_to_size(x.shape),
    lambda x, a, b: x.sum_to_size(1, *x.shape[1:]),
    lambda x, a, b: x.conj_physical(),
    lambda x, a, b: x.resolve_conj(),
]
IN_PLACE = [
    lambda x, a, b: x.add_(1),
    lambda x, a, b: x.relu_(),
    lambda x, a, b: x.copy_(x + 1),
    lambda x, a, b: x.masked_fill_(x > 0, 0),
]
SEVERAL_OUTPUTS = [
    lambda x, a, b: x.chunk(2, -1),
    lambda x, a, b: x.split(3, -1),
    lambda x, a, b: x[..., :2].unbind(-1),
    lambda x, a, b: x.max(a),
    lambda x, a, b: x.sort(a),
    lambda x, a, b: torch.var_mean(x, -1),
    lambda x, a, b: torch.broadcast_tensors(x, x.sum(a, keepdim=True)),
]
COPIES = [
    lambda x, a, b: x.sin(),
    lambda x, a, b: x * x.sum(a, keepdim=True),
    lambda x, a, b: x.clone(),
    lambda x, a, b: torch.cat([x, x], a),
    lambda x, a, b: x.select_scatter(x.select(a, 0) + 1, a, 0),
]
KINDS = [VIEWS, VIEWS, VIEWS_IF_POSSIBLE, VIEWS_IF_POSSIBLE, IN_PLACE, SEVERAL_OUTPUTS, COPIES]
MOST_ELEMENTS = 20_000


def apply(values, step, source, a, b):
    result = step(values[source], a, b)
    return list(result) if isinstance(result, tuple | list) else [result]


def random_program(seed, example, length):
    """Steps are tried on the example, and those that PyTorch refuses are left out."""
    chance = random.Random(seed)
    values, steps = [example + 1], []
    while len(steps) < length:
        source = max(chance.randrange(len(values)), len(values) - 1 - chance.randrange(6))
        kind, tensor = chance.choice(KINDS), values[source]
        if tensor.dim() < 2 or not tensor.is_floating_point() or tensor.numel() > MOST_ELEMENTS:
            values, steps = [*values, values[0].detach()], [*steps, (VIEWS[8], 0, 0, 0)]
            continue
        step = (chance.choice(kind), source, *chance.sample(range(tensor.dim()), 2))
        try:
            values += apply(values, *step)
        except RuntimeError:
            continue
        steps.append(step)
    returned = chance.sample(range(len(values)), len(values) // chance.choice([1, 2, 6]))

    def program(x):
        values = [x + 1]
        for step in steps:
            values += apply(values, *step)
        return [values[index] for index in returned]

    return program

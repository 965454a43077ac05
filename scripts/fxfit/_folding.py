"""Computes for real, while a model is traced, all that follows from inputs such as an image's grid of patches.

A vision tower cuts its windows by those values, so no size after that would be known without them.
"""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree
from torch.utils._python_dispatch import _disable_current_modes

from fxfit._locals import held_tensors

FACTORIES = (torch.arange, torch.as_tensor, torch.full, torch.linspace, torch.ones, torch.tensor, torch.zeros)


def is_known(value: Any) -> bool:
    """The model and all that is traced are on the meta device, so a tensor with values is one of ours."""
    return type(value) is torch.Tensor and not value.is_meta


class Folding(TorchFunctionMode):
    """Runs a call whose operands are all known. Where a traced call takes a known tensor, it becomes a constant."""

    def __torch_function__(
        self, function: Callable[..., Any], types: object, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        leaves, structure = _pytree.tree_flatten((args, kwargs or {}))
        operands = [leaf for leaf in leaves if isinstance(leaf, (torch.Tensor, torch.SymInt))]
        with torch._C.DisableTorchFunction():
            if operands:
                known = [is_known(operand) for operand in operands]
            else:  # A new tensor is known if the function that makes it works on known ones.
                known = [function in FACTORIES and any(map(is_known, held_tensors([sys._getframe(1)])))]
            if any(known):
                with _disable_current_modes():
                    args, kwargs = structure.unflatten(map(on_host if all(known) else on_meta, leaves))
                    if all(known):
                        return function(*args, **kwargs)
        return function(*args, **(kwargs or {}))


def on_host(leaf: object) -> object:
    return torch.device("cpu") if isinstance(leaf, torch.device) else leaf


def on_meta(leaf: Any) -> object:
    if not is_known(leaf):
        return leaf
    return leaf.to("meta") if leaf.dim() else leaf.item()

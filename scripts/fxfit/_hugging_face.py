"""Builds a transformers model on the meta device, and describes its modules."""

import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any
from unittest import mock

import torch
import transformers
from torch import nn
from transformers import masking_utils

from fxfit._modules import class_names

EXTRA_VERSION = 1


def automatic_class(config: Any) -> Any:
    """For a config that names no architecture of transformers: a causal LM if it is a decoder, else the bare model."""
    # Encoders such as BERT have a causal variant too, which nobody means by default.
    is_decoder = (
        type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        and type(config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING
        and not config.is_encoder_decoder
    )
    if is_decoder or "AutoModelForCausalLM" in getattr(config, "auto_map", {}):
        return transformers.AutoModelForCausalLM
    return transformers.AutoModel


def build_model(config: Any, dtype: str | None, trust_remote_code: bool) -> nn.Module:
    resolved_dtype = dtype or config.dtype or config.get_text_config().dtype or "float32"
    architecture = getattr(transformers, config.architectures[0], None) if config.architectures else None
    model: nn.Module
    with torch.device("meta"):
        if architecture and isinstance(config, architecture.config_class):
            model = architecture._from_config(config, dtype=resolved_dtype)
        else:
            automatic = automatic_class(config)
            model = automatic.from_config(config, dtype=resolved_dtype, trust_remote_code=trust_remote_code)
    for module in model.modules():
        disable_cache(module)
        freeze_rotary_frequencies(module)
    return model.to("meta").eval().requires_grad_(False)  # XLNet makes some weights on the CPU all the same.


def disable_cache(module: Any) -> None:
    if hasattr(module, "config"):
        module.config.use_cache = False


def freeze_rotary_frequencies(module: Any) -> None:
    """Dynamic and long RoPE branch on the positions' values, which cannot be traced, to no effect on any size."""
    rope_type = getattr(module, "rope_type", None)
    if isinstance(rope_type, str):
        module.rope_type = "default"
    elif isinstance(rope_type, dict):
        module.rope_type = dict.fromkeys(rope_type, "default")


@contextmanager
def masks_by_broadcasting() -> Iterator[None]:
    """transformers builds some masks under vmap, which cannot be saved. Broadcasting gives the same sizes."""

    def broadcast(mask_function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
        return lambda *ranges: mask_function(*masking_utils._non_vmap_expansion_sdpa(*ranges)).expand(
            *(positions.shape[0] for positions in ranges)
        )

    with mock.patch.multiple(
        masking_utils, create=True, _vmap_expansion_sdpa=broadcast, TransformGetItemToIndex=nullcontext
    ):
        yield


@contextmanager
def noting_kept_masks(description: dict[str, object]) -> Iterator[None]:
    """`create_causal_mask` and its like skip the mask of a batch with no padding, unless their caller forbids it."""
    preprocess = masking_utils._preprocess_mask_arguments

    def note_and_preprocess(*arguments: Any, **keywords: Any) -> Any:
        asked = sys._getframe(1).f_locals
        overlays = (asked.get(name) for name in ("or_mask_function", "and_mask_function", "block_sequence_ids"))
        if not asked.get("allow_is_causal_skip", True) or any(overlay is not None for overlay in overlays):
            description["keeps_mask"] = True
        return preprocess(*arguments, **keywords)

    with mock.patch.object(masking_utils, "_preprocess_mask_arguments", note_and_preprocess):
        yield


def attention_window(module: Any) -> int | None:
    if not type(module).__name__.endswith("Attention"):
        return None
    if hasattr(module, "sliding_window"):
        return module.sliding_window or None
    config = getattr(module, "config", None)
    layer_types, layer = getattr(config, "layer_types", None), getattr(module, "layer_idx", None)
    if layer_types and (layer is None or layer_types[layer] != "sliding_attention"):
        return None
    return getattr(config, "sliding_window", None) or None


def tied_weights(model: nn.Module) -> list[list[str]]:
    names = defaultdict(list)
    for name, weight in (*model.named_parameters(remove_duplicate=False), *model.named_buffers(remove_duplicate=False)):
        names[id(weight)].append(name)
    return [sorted(group) for group in names.values() if len(group) > 1]


def untraced_modules(model: Any) -> set[nn.Module]:
    """An encoder or tower runs under an `if` on the inputs, which llm-compressor's `visit_If` keeps whole."""
    config = getattr(model, "config", None)
    if config is None or not (config.is_encoder_decoder or config.get_text_config() is not config):
        return set()
    decoder = model.get_decoder()
    parts = [part for parent in model.modules() if decoder in parent.children() for part in parent.children()]
    return {module for part in parts if part is not decoder and part._modules for module in part.modules()}


def describe(model: nn.Module) -> dict[str, object]:
    """The content of fxfit.json."""
    modules, untraced = [], untraced_modules(model)
    for name, module in model.named_modules(remove_duplicate=False):
        classes = [*class_names(module), *(["Untraced"] if module in untraced else [])]
        entry: dict[str, object] = {"name": name, "classes": classes}
        if window := attention_window(module):
            entry["attention_window"] = window
        modules.append(entry)
    body: nn.Module = getattr(model, "base_model", model)
    return {
        "fxfit_extra_version": EXTRA_VERSION,
        "modules": modules,
        "tied_weights": tied_weights(model),
        "no_split_classes": sorted(getattr(model, "_no_split_modules", None) or []),
        "branches_after_layers": "output_attentions" in inspect.signature(body.forward).parameters,
    }


def describe_quantization(model: Any) -> dict[str, object]:
    """For a checkpoint that is already quantized: the weights that it may pack, whose size its kernels decide."""
    settings = getattr(model.config, "quantization_config", None)
    settings = settings or getattr(model.config.get_text_config(), "quantization_config", None)
    if not settings:
        return {}
    tables = {id(module.weight) for module in model.modules() if isinstance(module, nn.Embedding)}
    weights = [name for name, weight in model.named_parameters() if weight.dim() > 1 and id(weight) not in tables]
    return {"quantized_weights": weights}

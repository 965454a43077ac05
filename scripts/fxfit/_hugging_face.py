"""Builds a transformers model on the meta device, traces it, and describes its modules."""

import warnings
from collections import defaultdict
from typing import Any

import torch
import transformers
from torch import nn

from fxfit._modules import class_names

EXTRA_VERSION = 1
DEFAULT_SEQUENCE = 2048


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
    if getattr(config, "quantization_config", None):
        warnings.warn(f"quantization_config is ignored: weights are exported as {resolved_dtype}", stacklevel=1)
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
    return model.eval().requires_grad_(False)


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


def trace(model: Any, batch: int, sequence: int | None, static: bool) -> torch.export.ExportedProgram:
    if model.main_input_name != "input_ids":
        raise ValueError(f"{type(model).__name__} takes {model.main_input_name}, and only text models are supported")
    sequence = sequence or default_sequence(model.config.get_text_config())
    names = ["input_ids", "decoder_input_ids"] if model.config.is_encoder_decoder else ["input_ids"]
    inputs = {name: torch.zeros(batch, sequence, dtype=torch.int64, device="meta") for name in names}
    dynamic_shapes = None if static else dict.fromkeys(names, (torch.export.Dim.DYNAMIC, torch.export.Dim.DYNAMIC))
    # Gradient mode stays on: switching it off around the model would move its layers into a nested graph.
    with torch.enable_grad():
        return torch.export.export(model, (), inputs, dynamic_shapes=dynamic_shapes, strict=False)


def default_sequence(config: Any) -> int:
    positions = getattr(config, "max_position_embeddings", None)
    return positions if isinstance(positions, int) and 1 < positions < DEFAULT_SEQUENCE else DEFAULT_SEQUENCE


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


def describe(model: nn.Module) -> dict[str, object]:
    """The content of fxfit.json."""
    modules = []
    for name, module in model.named_modules(remove_duplicate=False):
        entry: dict[str, object] = {"name": name, "classes": class_names(module)}
        if window := attention_window(module):
            entry["attention_window"] = window
        modules.append(entry)
    return {
        "fxfit_extra_version": EXTRA_VERSION,
        "modules": modules,
        "tied_weights": tied_weights(model),
        "no_split_classes": sorted(getattr(model, "_no_split_modules", None) or []),
    }

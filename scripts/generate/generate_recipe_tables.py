"""Writes the recipe tables in data/tables from the installed llm-compressor and compressed-tensors.

schemes.tsv
    a preset, the tensor that it quantizes, and that tensor's fields as key=value. A preset alone quantizes nothing.

mappings.tsv
    awq or smoothquant, the architectures that share the mapping, its smooth layer, and its balance layers.

linear-experts.tsv
    the classes of fused experts that llm-compressor loads as Linears at once, and so never holds twice.

wrapped-experts.tsv
    the classes of transformers that call their experts in a statement which llm-compressor's tracer wraps as one call.
"""

import argparse
import ast
import re
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
import transformers
from compressed_tensors.quantization.quant_scheme import PRESET_SCHEMES
from llmcompressor.modeling.moe import conversion_mappings
from llmcompressor.modifiers.transform.awq import dynamic_mappings as awq
from llmcompressor.modifiers.transform.smoothquant import dynamic_mappings as smoothquant
from llmcompressor.pipelines.sequential.ast_utils.auto_wrapper import AutoWrapper

Row = list[str]

# Some mappings are built from a model. This one has each kind of layer that those builders look for.
HYBRID_MODULES = [f"layers.0.linear_attn.in_proj_{name}" for name in ("qkvz", "ba", "qkv", "z", "b", "a")]
HYBRID_MODULES += ["layers.0.mlp", "layers.1.moe"]
EXPERTS_CALL = "self.experts("


def scheme_rows() -> Iterator[Row]:
    for name, scheme in sorted(PRESET_SCHEMES.items()):
        if not scheme:
            yield [name]
        for role, args in scheme.items():
            fields = {key: getattr(args, key) for key in sorted(args.model_fields_set)}
            yield [name, role, *(f"{key}={spelled(value)}" for key, value in fields.items() if value is not None)]


def spelled(value: object) -> str:
    return "x".join(map(str, value)) if isinstance(value, list) else str(getattr(value, "value", value)).lower()


def hybrid_model(architecture: str) -> Any:
    model = type(architecture, (), {})()
    model.config = SimpleNamespace(layer_types=["linear_attention", "full_attention"], num_hidden_layers=2)
    if re.search("Moe|Next", architecture):
        model.config.num_experts = 2
    model.named_modules = lambda: [(name, torch.nn.Identity()) for name in HYBRID_MODULES]
    return model


def mapping_rows(method: str, module: Any, names: set[str], layers: Callable[[Any], Row]) -> Iterator[Row]:
    sharing: dict[tuple[tuple[str, ...], ...], list[str]] = {}
    for name in ["default", *sorted(names)]:
        # A builder lists the layers of each kind by number. fxfit tells them by the modules that they hold.
        mappings = tuple(
            tuple(re.sub(r"\(\d+\)", r"\\d+", pattern) for pattern in layers(mapping))
            for mapping in module.get_layer_mappings_from_model(hybrid_model(name))
        )
        sharing.setdefault(mappings, []).append(name)
    for mappings, architectures in sharing.items():
        listed = "default" if "default" in architectures else ",".join(architectures)
        yield from ([method, listed, *mapping] for mapping in mappings)


def direct_expert_rows() -> list[Row]:
    classes = set()
    for model_type, (_, paths) in conversion_mappings.ARCH_TO_IMPORT_PATHS.items():
        if conversion_mappings.has_linearize_load_mappings(model_type):
            classes |= {path.rpartition(".")[2] for path in ([paths] if isinstance(paths, str) else paths)}
    return [[name] for name in sorted(classes)]


def wraps_experts(method: ast.stmt) -> bool:
    if not isinstance(method, ast.FunctionDef) or method.name != "forward" or EXPERTS_CALL not in ast.unparse(method):
        return False
    # A condition on the module's own attributes can be evaluated, and so is not wrapped.
    wrapper = AutoWrapper({"self": mock.MagicMock()}, ignore=[])
    *wrapped, _ = wrapper.auto_wrap(ast.Module([method], [])).body
    return any(EXPERTS_CALL in ast.unparse(function) for function in wrapped)


def wrapped_expert_rows() -> list[Row]:
    sources = (path.read_text() for path in Path(transformers.__file__).parent.glob("models/*/modeling_*.py"))
    statements = (each for source in sources if EXPERTS_CALL in source for each in ast.parse(source).body)
    classes = (each for each in statements if isinstance(each, ast.ClassDef))
    return sorted([each.name] for each in classes if any(map(wraps_experts, each.body)))


def tables() -> dict[str, str]:
    awq_names = {*awq.AWQ_MAPPING_REGISTRY, *awq.AWQ_DYNAMIC_MAPPING_REGISTRY}
    smooth_names = {*smoothquant.MAPPINGS_REGISTRY, *smoothquant.SMOOTHQUANT_DYNAMIC_MAPPING_REGISTRY}
    mappings = [
        *mapping_rows("awq", awq, awq_names, lambda each: [each.smooth_layer, *each.balance_layers]),
        *mapping_rows("smoothquant", smoothquant, smooth_names, lambda each: [each[1], *each[0]]),
    ]
    return {
        name: f"# From {package} {version(package)}, by scripts/generate/{Path(__file__).name}.\n"
        + "".join("\t".join(row) + "\n" for row in rows)
        for name, package, rows in (
            ("schemes.tsv", "compressed-tensors", list(scheme_rows())),
            ("mappings.tsv", "llmcompressor", mappings),
            ("linear-experts.tsv", "llmcompressor", direct_expert_rows()),
            ("wrapped-experts.tsv", "transformers", wrapped_expert_rows()),
        )
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path, default=Path(__file__).resolve().parents[2] / "data/tables")
    folder = parser.parse_args().output
    for name, text in tables().items():
        (folder / name).write_text(text)


if __name__ == "__main__":
    main()

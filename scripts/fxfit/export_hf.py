#!/usr/bin/env python3
"""Exports a Hugging Face model to a .pt2 file for fxfit, from its config alone. No weights are read or downloaded."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

if not __package__:  # Run as a file from a checkout.
    sys.path[0] = str(Path(__file__).resolve().parent.parent)

from fxfit._output import StrPath, refuse_overwriting, staged

__all__ = ["export_model", "main"]


def export_model(
    model: StrPath,
    output: StrPath,
    *,
    batch: int = 2,
    sequence: int | None = None,
    dtype: str | None = None,
    static: bool = False,
    trust_remote_code: bool = False,
) -> None:
    """Writes `model`, a config.json, its folder or a name on the Hub, to the archive `output`.

    `batch` and `sequence` are the traced sizes, which stay dynamic unless `static`. `sequence` defaults to 2048, or the
    model's limit if that is lower, and `dtype` to the config's.
    """
    smallest = 1 if static else 2
    if batch < smallest or (sequence is not None and sequence < smallest):
        raise ValueError(f"batch and sequence must be at least {smallest}; fxfit's --shape sets other sizes later")
    refuse_overwriting(Path(model, "config.json") if Path(model).is_dir() else model, output)

    from fxfit import _archive, _hugging_face  # These import PyTorch, which takes seconds and may be missing.

    with staged(output) as draft:
        config = _hugging_face.load_config(os.fspath(model), trust_remote_code)
        module = _hugging_face.build_model(config, dtype, trust_remote_code)
        extra = json.dumps(_hugging_face.describe(module), separators=(",", ":"))
        program = _hugging_face.trace(module, batch, sequence, static)
        _archive.save_without_stack_traces(program, draft, {"fxfit.json": extra})


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fxfit-export", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a config.json, a folder that holds one, or a name on the Hugging Face Hub")
    add("-o", "--output", required=True, metavar="FILE", help="the .pt2 file to write")
    add("--batch", type=int, default=2, metavar="N", help="the batch size to trace with (default: 2)")
    add("--sequence", type=int, metavar="N", help="the length to trace with (default: 2048, or the model's limit)")
    add("--dtype", choices=["bfloat16", "float16", "float32"], help="default: the config's, else float32")
    add("--static", action="store_true", help="fix both sizes, for a model that cannot be traced with dynamic ones")
    add("--trust-remote-code", action="store_true", help="run the Python code that comes with the model")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        export_model(**vars(options))
    except ModuleNotFoundError as error:
        print(f"fxfit-export: needs the Python package {error.name}, which {sys.executable} lacks", file=sys.stderr)
        return 2
    except Exception as error:  # Model code can raise anything.
        print(f"fxfit-export: {options.model}: {str(error) or type(error).__name__}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())

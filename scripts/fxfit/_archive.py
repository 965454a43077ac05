"""Saves an exported program without the traces of the machine that made it."""

from pathlib import Path

import torch


def save_without_stack_traces(
    program: torch.export.ExportedProgram, path: Path, extra_files: dict[str, str] | None = None
) -> None:
    """Stack traces are most of an export's bytes, and hold local paths."""
    for module in program.graph_module.modules():
        if isinstance(module, torch.fx.GraphModule):
            for node in module.graph.nodes:
                node.meta.pop("stack_trace", None)
                node.meta.pop("from_node", None)
    # Given a path, PyTorch insists on its suffix and stores its name.
    with path.open("wb") as file:
        torch.export.save(program, file, extra_files=extra_files)

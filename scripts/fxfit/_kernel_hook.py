"""Records each grouped kernel's inductor_meta, before a fallback erases its group features.

It is taken on entry to torch_npu's guard. A kernel whose plan is unsupported, or that has an argument which cannot be
described, never gets there, and is taken as its grouping is disabled.

A copy of this file is the `sitecustomize` of child processes, so it imports only the standard library.
"""

import dataclasses
import functools
import importlib.machinery
import importlib.util
import json
import math
import numbers
import os
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

MODULE = "torch_npu._inductor.codegen.triton"
CLASS = "NPUIndexTritonKernel"
GUARD = "_disable_grouped_autotune_if_benchmark_too_large"
DISABLE = "_disable_grouped_autotune"
REASON_KEY = "fxfit_disabled_because"


def to_json(value: object) -> object:
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, numbers.Integral):  # sympy's and numpy's integers too
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, Mapping):
        return {str(key): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(to_json, value), key=json.dumps)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return to_json(dataclasses.asdict(value))
    return str(value)


def record(folder: Path, inductor_meta: object) -> None:
    """Each kernel gets a file of its own, so threads and forked processes share no lock and cannot cut a line."""
    if not folder.is_dir():  # A child process has outlived the capture.
        return
    draft = folder / f"{time.monotonic_ns():020}-{os.getpid()}-{threading.get_ident()}.draft"
    draft.write_text(json.dumps(to_json(inductor_meta)) + "\n", encoding="ascii")
    draft.rename(draft.with_suffix(".json"))


def recorded_lines(folder: Path) -> list[str]:
    return [path.read_text(encoding="ascii") for path in sorted(folder.glob("*.json"))]


class KernelHook:
    """Wraps the two methods once their module is imported.

    Importing it early would start compile workers and fix torch_npu's settings before the user's code has made them.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._wrapped: list[tuple[type, str, Callable[..., Any]]] = []
        self._this_thread = threading.local()

    def install(self) -> None:
        if MODULE in sys.modules:
            self._wrap_methods(sys.modules[MODULE])
        sys.meta_path.insert(0, self)

    def remove(self) -> None:
        sys.meta_path.remove(self)
        for kernel_class, name, method in reversed(self._wrapped):
            setattr(kernel_class, name, method)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != MODULE:
            return None
        later_finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later_finders)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_wrap(module: ModuleType) -> None:
                execute(module)
                self._wrap_methods(module)

            spec.loader.exec_module = execute_and_wrap  # type: ignore[method-assign]
        return spec

    def _wrap_methods(self, module: ModuleType) -> None:
        for name in (GUARD, DISABLE):
            self._wrap(getattr(module, CLASS, None), name)

    def _wrap(self, kernel_class: Any, name: str) -> None:
        method = getattr(kernel_class, name, None)
        if method is None:
            raise RuntimeError(f"fxfit cannot capture kernels: this torch_npu has no {CLASS}.{name}")

        @functools.wraps(method)
        def recording(kernel: object, inductor_meta: dict[str, object], *args: object, **kwargs: object) -> object:
            if getattr(self._this_thread, "recorded", None) is not inductor_meta:  # The guard calls the other method.
                self._this_thread.recorded = inductor_meta
                reason = {REASON_KEY: args[0] if args else kwargs.get("reason")} if name == DISABLE else {}
                record(self._folder, {**inductor_meta, **reason})
            return method(kernel, inductor_meta, *args, **kwargs)

        setattr(kernel_class, name, recording)
        self._wrapped.append((kernel_class, name, method))


def run_shadowed_sitecustomize(own_folder: str) -> None:
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", sys.path[sys.path.index(own_folder) + 1 :])
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    KernelHook(Path(__file__).parent).install()
    run_shadowed_sitecustomize(os.path.dirname(__file__))

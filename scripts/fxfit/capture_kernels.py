#!/usr/bin/env python3
"""Runs a Python script and writes the metadata of each grouped kernel that torch_npu compiles, as JSON Lines."""

import argparse
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

if not __package__:  # Run as a file from a checkout.
    sys.path[0] = str(Path(__file__).resolve().parent.parent)

from fxfit import _kernel_hook
from fxfit._output import StrPath, refuse_overwriting, staged

__all__ = ["capture_kernels", "main"]

_GROUPING = "INDUCTOR_ASCEND_SYMBOLIC_GROUP_AUTOTUNE"


@contextmanager
def capture_kernels(output: StrPath) -> Iterator[None]:
    """Writes to `output` each grouped kernel compiled inside the block, by this process or the children it starts.

    Raises RuntimeError if there was none. If the block raises, `output` is left as it was, and the kernels seen until
    then go to a file of the same name with ".partial" added.
    """
    if "torch_npu" not in sys.modules and importlib.util.find_spec("torch_npu") is None:
        raise ModuleNotFoundError(f"needs the Python package torch_npu, which {sys.executable} lacks", name="torch_npu")
    partial = f"{Path(output).absolute()}.partial"
    with staged(output) as draft, tempfile.TemporaryDirectory(prefix="fxfit-", ignore_cleanup_errors=True) as folder:
        try:
            with _environment(_capture_variables(Path(folder))), _hooked(Path(folder)):
                yield
        except BaseException:
            _keep_partial(Path(folder), partial)
            raise
        _write_complete(Path(folder), draft)


def _capture_variables(folder: Path) -> dict[str, str]:
    return {
        # A cache hit skips code generation, and with it the guard.
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
        "TRITON_CACHE_DIR": str(folder / "triton"),
        "TORCHINDUCTOR_FX_GRAPH_CACHE": "0",
        "TORCHINDUCTOR_FX_GRAPH_REMOTE_CACHE": "0",
        _GROUPING: os.environ.get(_GROUPING, "1"),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")])),
    }


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    earlier = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(earlier)


@contextmanager
def _hooked(folder: Path) -> Iterator[None]:
    shutil.copyfile(_kernel_hook.__file__, folder / "sitecustomize.py")
    hook = _kernel_hook.KernelHook(folder)
    hook.install()
    try:
        yield
    finally:
        hook.remove()


def _write_complete(folder: Path, path: Path) -> None:
    lines = _kernel_hook.recorded_lines(folder)
    if not lines:
        raise RuntimeError(
            "no grouped kernel was compiled. That takes torch.compile on an NPU with dynamic shapes, and "
            f"{_GROUPING}=1 from before the first compilation"
        )
    path.write_text("".join(lines), encoding="ascii")


def _keep_partial(folder: Path, path: str) -> None:
    """An incomplete list must not pass for the whole, but a crash is often why the kernels are wanted."""
    if lines := _kernel_hook.recorded_lines(folder):
        with staged(path) as draft:
            draft.write_text("".join(lines), encoding="ascii")
        print(f"fxfit-capture: the run did not finish; the kernels seen until then are in {path}", file=sys.stderr)


def _run_python(arguments: Sequence[str]) -> None:
    with subprocess.Popen([sys.executable, *arguments]) as script:
        # The script decides what a request to stop means. A terminal sends Ctrl-C to it directly.
        on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
        on_terminate = signal.signal(signal.SIGTERM, lambda *_: script.terminate())
        script.wait()
        signal.signal(signal.SIGINT, on_interrupt)
        signal.signal(signal.SIGTERM, on_terminate)
    if script.returncode:
        raise subprocess.CalledProcessError(script.returncode, arguments)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fxfit-capture", usage="%(prog)s -o FILE [-m] SCRIPT [ARG ...]", description=__doc__, allow_abbrev=False
    )
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the JSON Lines file to write")
    parser.add_argument("-m", "--module", action="store_true", help="SCRIPT is a module's name, as in python -m")
    parser.add_argument("command", nargs=argparse.PARSER, metavar="SCRIPT", help="the script and its arguments")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        refuse_overwriting(options.command[0], options.output)
        with capture_kernels(options.output):
            _run_python(["-m", *options.command] if options.module else options.command)
    except subprocess.CalledProcessError as failure:
        print(f"fxfit-capture: the script failed, so {options.output} was not written", file=sys.stderr)
        return failure.returncode if failure.returncode > 0 else 128 - failure.returncode
    except (ImportError, OSError, RuntimeError) as error:
        print(f"fxfit-capture: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())

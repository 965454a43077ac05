"""torch_npu needs an NPU, so these tests use a stand-in that has its methods' module, class, names and signatures."""

import enum
import json
import os
import signal
import sys
import textwrap
from pathlib import Path

import pytest
import sympy
import torch
from fxfit.capture_kernels import capture_kernels
from torch._inductor.runtime.cache_dir_utils import cache_dir

STAND_IN = """
class NPUIndexTritonKernel:
    def _disable_grouped_autotune(self, inductor_meta, reason):
        inductor_meta.update(group_enabled=False, group_features=())

    def _disable_grouped_autotune_if_benchmark_too_large(self, inductor_meta, device):
        self._disable_grouped_autotune(inductor_meta, "over the budget")

def compile_kernel(name, leaves_early=None, **more):
    tensor = {"kind": "tensor", "source": "buffer", "name": "in_ptr0", "dtype": "torch.float32"}
    meta = {
        "kernel_name": name,
        "group_enabled": True,
        "axis_names": ["x0"],
        "axis_static_values": (),
        "group_features": ({"name": "x0", "source": "axis", "axis_names": ("x0",), "buckets": (1024,)},),
        "mutated_arg_names": [],
        "ordered_arg_specs": (tensor | {"size_exprs": ({"axis_name": "x0"},), "stride_exprs": ({"const": 1},)},),
    } | more
    if leaves_early:
        del meta["ordered_arg_specs"]
        NPUIndexTritonKernel()._disable_grouped_autotune(meta, leaves_early)
    else:
        NPUIndexTritonKernel()._disable_grouped_autotune_if_benchmark_too_large(meta, device="npu:0")
    return meta
"""
IMPORT = "from torch_npu._inductor.codegen.triton import compile_kernel\n"


@pytest.fixture
def packages(tmp_path, monkeypatch):
    codegen = tmp_path / "packages/torch_npu/_inductor/codegen"
    codegen.mkdir(parents=True)
    for package in (codegen, codegen.parent, codegen.parent.parent):
        (package / "__init__.py").touch()
    (codegen / "triton.py").write_text(STAND_IN)
    monkeypatch.syspath_prepend(tmp_path / "packages")
    yield tmp_path / "packages"
    for name in [name for name in sys.modules if name.partition(".")[0] == "torch_npu"]:
        del sys.modules[name]


@pytest.fixture
def output(tmp_path):
    return tmp_path / "kernels é.jsonl"


@pytest.fixture
def capture(tmp_path, packages, output, run_script):
    def run(source, *arguments):
        (tmp_path / "script.py").write_text(IMPORT + textwrap.dedent(source))
        script = tmp_path / "script.py"
        return run_script("fxfit/capture_kernels.py", "-o", output, script, *arguments, PYTHONPATH=packages)

    return run


def compile_kernel(name, **more):
    from torch_npu._inductor.codegen import triton

    return triton.compile_kernel(name, **more)


def kernels(path):
    return [json.loads(line, parse_constant=pytest.fail) for line in Path(path).read_text().splitlines()]


def names(path):
    return [kernel["kernel_name"] for kernel in kernels(path)]


@pytest.mark.parametrize("imported_before", [False, True])
def test_metadata_is_taken_before_the_guard_erases_it(packages, output, imported_before):
    if imported_before:
        compile_kernel("before")
    with capture_kernels(output):
        assert ("torch_npu" in sys.modules) == imported_before
        assert compile_kernel("b")["group_features"] == ()
        compile_kernel("a")
    assert names(output) == ["b", "a"]
    assert kernels(output)[0]["group_enabled"] is True
    assert kernels(output)[0]["group_features"][0]["buckets"] == [1024]


def test_values_that_json_lacks(packages, output):
    hint = enum.Enum("AutotuneHint", "ONE").ONE
    odd = {"hints": {hint}, "dims": {2, 1}, "dtype": torch.half, "size": sympy.Integer(7), "by_key": {(0,): 1e999}}
    with capture_kernels(output):
        compile_kernel("k", odd=odd)
    assert kernels(output)[0]["odd"] == {
        "hints": ["AutotuneHint.ONE"],
        "dims": [1, 2],
        "dtype": "torch.float16",
        "size": 7,
        "by_key": {"(0,)": "inf"},
    }


def test_inductor_gets_a_fresh_cache_and_all_is_put_back(packages, output, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    environment, finders = dict(os.environ), list(sys.meta_path)
    with capture_kernels(output):
        fresh = Path(cache_dir())
        assert not list(fresh.iterdir())
        assert os.environ["INDUCTOR_ASCEND_SYMBOLIC_GROUP_AUTOTUNE"] == "1"
        compile_kernel("k")
    assert not fresh.exists() and cache_dir() == str(tmp_path)
    assert (dict(os.environ), sys.meta_path) == (environment, finders)
    kernel_class = sys.modules["torch_npu._inductor.codegen.triton"].NPUIndexTritonKernel
    assert not hasattr(kernel_class._disable_grouped_autotune_if_benchmark_too_large, "__wrapped__")


def test_a_torch_npu_without_the_guard_is_named(packages, output):
    (packages / "torch_npu/_inductor/codegen/triton.py").write_text("class NPUIndexTritonKernel: pass")
    with pytest.raises(RuntimeError, match="this torch_npu has no NPUIndexTritonKernel"), capture_kernels(output):
        compile_kernel("k")


def test_script_gets_its_arguments_and_keeps_its_output(capture, output):
    result = capture("import sys; compile_kernel(__name__); print(sys.argv[1:]); sys.exit(0)", "-o", "a b", "--help")
    assert (result.returncode, result.stdout) == (0, "['-o', 'a b', '--help']\n")
    assert names(output) == ["__main__"]


def test_module_is_run_and_the_users_sitecustomize_still_is(packages, output, run_script):
    (packages / "sitecustomize.py").write_text("import os; os.environ['KERNEL'] = 'customized'")
    (packages / "job.py").write_text(IMPORT + "import os; compile_kernel(os.environ['KERNEL'])")
    (packages / "launch.py").write_text(
        "import os, subprocess, sys; del os.environ['KERNEL']; subprocess.run([sys.executable, '-m', 'job'])"
    )
    result = run_script("fxfit/capture_kernels.py", "-o", output, "-m", "launch", PYTHONPATH=packages)
    assert result.returncode == 0, result.stderr
    assert names(output) == ["customized"]


def test_threads_and_worker_processes_lose_no_kernel(capture, output):
    result = capture("""
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
        from functools import partial

        if __name__ == "__main__":
            pools = {m: ProcessPoolExecutor(2, multiprocessing.get_context(m)) for m in ("fork", "spawn")}
            for kind, pool in (pools | {"thread": ThreadPoolExecutor(8)}).items():
                with pool:
                    list(pool.map(partial(compile_kernel, padding="x" * 20_000), [f"{kind}{i}" for i in range(40)]))
    """)
    assert result.returncode == 0, result.stderr
    assert sorted(names(output)) == sorted(f"{kind}{i}" for kind in ("fork", "spawn", "thread") for i in range(40))


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("raise MemoryError", 1),
        ("os._exit(7)", 7),
        ("os.kill(os.getpid(), 9)", 128 + signal.SIGKILL),
        ("time.sleep(0.5); os.kill(os.getppid(), 15); time.sleep(60)", 128 + signal.SIGTERM),
    ],
)
def test_failed_script_keeps_the_old_output_and_its_kernels(capture, output, ending, status):
    output.write_text("old")
    result = capture(f"import os, time; compile_kernel('k'); {ending}")
    assert result.returncode == status
    assert output.read_text() == "old"
    assert f"{output}.partial" in result.stderr and names(f"{output}.partial") == ["k"]


def test_no_kernel_is_an_error(capture, output):
    result = capture("")
    assert result.returncode == 2 and "no grouped kernel was compiled" in result.stderr
    assert not output.exists()


def test_script_is_never_overwritten(tmp_path, run_script):
    result = run_script("fxfit/capture_kernels.py", "-o", tmp_path / "script.py", tmp_path / "script.py")
    assert result.returncode == 2 and "it is the input" in result.stderr


def test_without_torch_npu_help_works_and_the_error_says_what_is_missing(output, run_script):
    assert "SCRIPT" in run_script("fxfit/capture_kernels.py", "--help", bare=True).stdout
    result = run_script("fxfit/capture_kernels.py", "-o", output, "script.py", bare=True)
    assert result.returncode == 2 and "needs the Python package torch_npu" in result.stderr


def test_fxfit_judges_a_captured_kernel_for_any_device(packages, output, fxfit_report):
    with capture_kernels(output):
        compile_kernel("k", autotune_hints=set(), split_axis_dtype=torch.float32)
    for memory, decision in (("48KiB", "grouped"), ("47KiB", "fallback")):
        (kernel,) = fxfit_report("kernels", output, "--device-memory", memory)["kernels"]
        assert (kernel["decision"], kernel["footprint"]["total_bytes"]) == (decision, 4 * (1024 + 2048))


def test_each_way_out_of_grouping_gives_one_fallback(packages, output, fxfit_report):
    no_buckets = ({"name": "x0", "source": "axis", "axis_names": ("x0",), "buckets": ()},)
    with capture_kernels(output):
        compile_kernel("plan", leaves_early="no buckets", group_features=no_buckets)
        compile_kernel("argument", leaves_early="in_ptr0 has no layout")
        compile_kernel("guard")
    judged = fxfit_report("kernels", output, "--device-memory", "1KiB")["kernels"]
    reasons = {"plan": "unsupported_plan", "argument": "unbounded", "guard": "over_budget"}
    assert sorted((kernel["name"], kernel["reason"]) for kernel in judged) == sorted(reasons.items())
    assert "in_ptr0 has no layout" in json.dumps(judged)

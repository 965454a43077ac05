"""A model's name, config or folder as an input, with a script in the place of fxfit-export."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from fake_exporter import MODEL, Exporter


@pytest.fixture
def config(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "llama"}')
    return tmp_path / "config.json"


def test_a_name_config_or_folder_is_judged_as_its_export(fxfit, exporter, config):
    (config.parent / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1")
    expected = fxfit.json("check", MODEL)["graphs"][0]
    for model in ("hf:a b/$(c); --d", str(config)):
        assert fxfit.json("check", model)["graphs"] == [expected | {"path": model}]
        assert exporter.calls[-1][-2:] == ["--", model]
    assert fxfit.json("check", config.parent)["graphs"] == [expected | {"path": str(config.parent)}]
    assert "PASS" in fxfit("plan", config.parent, "--device", "h100").stdout


def test_a_folder_with_an_input_or_a_deeper_config_is_searched(fxfit, root, exporter, config, tmp_path_factory):
    outer = tmp_path_factory.mktemp("outer")
    shutil.copytree(config.parent, outer / "inner")
    assert "no graph or kernel found" in fxfit.error("check", outer)
    shutil.copy(root / "data/examples/kernels.json", config.parent)
    assert fxfit.json("check", config.parent)["graphs"] == []
    assert exporter.calls == []


def test_progress_is_shown_and_chatter_is_not(fxfit, exporter):
    shown = fxfit("check", "hf:a/b").stderr
    assert "fxfit: tracing\n" in shown
    assert "chatter" not in shown
    assert "chatter" in fxfit("check", "hf:a/c", "--verbose").stderr
    assert fxfit("check", "hf:a/d", "--quiet").stderr == ""


def test_the_cache_holds_until_the_config_options_or_versions_change(fxfit, exporter, config):
    def exports(*options):
        before = len(exporter.calls)
        fxfit("check", config, *options)
        return len(exporter.calls) > before

    assert exports()
    assert not exports("--shape", "input_ids=1x64", "--device", "h100")
    assert exports("--dtype", "float16")
    assert not exports()
    config.write_text('{"model_type": "qwen3"}')
    assert exports()
    exporter.version.write_text("22")
    assert exports()
    for graph in (exporter.path.parent / "cache").glob("*.pt2"):
        graph.write_bytes(b"PK")
    assert exports()
    assert not exports()


def test_options_reach_the_exporter_only_when_given(fxfit, exporter):
    options = ["--trust-remote-code", "--images=2", "--image-size=448x448", "--static"]
    fxfit("check", "hf:a/b", "--trust-remote-code=false")
    fxfit("check", "hf:a/b", *options, "--shape", "input_ids=3x64")
    plain, given = exporter.calls
    assert set(given) >= {*options, "--batch=3", "--sequence=64"}
    assert not set(plain) & set(options)


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (
            "sys.exit('fxfit-export: hf:a/b: it is gated; log in')",
            "hf:a/b: fxfit-export could not export it: it is gated",
        ),
        ("raise MemoryError", "ended with code 1: MemoryError"),
        ("os.kill(os.getpid(), 9)", "stopped by a signal"),
        ("sys.exit()", "wrote no graph"),
    ],
)
def test_a_failed_export_gives_its_cause_and_is_not_cached(fxfit, exporter, failure, message):
    assert message in fxfit.error("check", "hf:a/b", "--quiet", env={"BEFORE_EXPORT": failure})
    fxfit("check", "hf:a/b")
    assert len(exporter.calls) == 2


def test_the_exporter_is_sought_beside_fxfit_and_then_on_the_path(fxfit, root, exporter, config, tmp_path_factory):
    if Path(fxfit.binary).read_bytes().startswith(b"#!"):
        pytest.skip("copying the script that starts an emulator does not move the program")
    folder = tmp_path_factory.mktemp("bin")
    alone = type(fxfit)(shutil.copy(fxfit.binary, folder))
    unnamed = {"FXFIT_EXPORT": "", "PATH": str(exporter.path.parent)}
    assert "pip install" in alone.error("check", config, env=unnamed | {"PATH": ""})
    alone("check", config, env=unnamed)
    beside = Exporter(root, folder)
    alone("check", config, env=unnamed)
    assert (len(exporter.calls), len(beside.calls)) == (1, 1)


def test_a_missing_exporter_or_cache_says_what_to_do(fxfit, exporter, config):
    assert "set FXFIT_CACHE" in fxfit.error("check", config, env={"FXFIT_CACHE": str(config / "cache")})
    exporter.path.unlink()
    assert "FXFIT_EXPORT names" in fxfit.error("check", config)


def test_the_exporter_ends_with_fxfit(fxfit, exporter):
    reader, writer = os.pipe()
    waiting = f"os.write({writer}, b'!'); time.sleep(60); os.write({writer}, b'outlived')"
    environment = os.environ | {"BEFORE_EXPORT": waiting}
    with subprocess.Popen([fxfit.binary, "check", "hf:a/b"], env=environment, pass_fds=[writer]) as run:
        os.close(writer)
        assert os.read(reader, 1) == b"!"
        run.terminate()
    assert os.read(reader, 8) == b""
    os.close(reader)


def test_the_command_that_confirms_a_plan_uses_the_same_export(fxfit, exporter):
    plan = fxfit.json("plan", "hf:a/b", "--dtype", "float32", "--device", "h100")["plan"]
    fxfit(*plan["check_arguments"])
    assert len(exporter.calls) == 1

"""Options, config files, input and output, as a shell sees them."""

import contextlib
import json
import os
import pty
import re
import resource
import shutil
import signal
import stat
import subprocess

import pytest
from conftest import RATIO_VARIABLE

MODEL = "data/examples/tiny-llama.pt2"
KERNELS = "data/examples/kernels.json"
SMALL = "tests/fixtures/static.pt2"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a command first"),
        (["chek", SMALL], "did you mean 'check'"),
        (["check"], "PATH is required"),
        (["check", "missing.pt2"], "missing.pt2: "),
        (["check", SMALL, "--devcie", "h100"], "did you mean 'device'"),
        (["check", SMALL, "--device"], "--device"),
        (["check", SMALL, "--device", "h1000"], "did you mean 'h100'"),
        (["check", SMALL, "--device", "h100", "--device-memory", "1GB"], "not both"),
        (["check", SMALL, "--device-memory", "64Q"], "--device-memory: '64Q' is not a size"),
        (["check", SMALL, "--device-memory", "0"], "more than 0"),
        (["check", SMALL, "--device-memory", "1GB", "--reserve", "1GB"], "leaves nothing"),
        (["check", SMALL, "--targets-per-subgraph", "0"], "more than 0"),
        (["check", SMALL, "--samples", "-1"], "--samples"),
        (["check", SMALL, "--residency", "all"], "not one of sequential, whole"),
        (["check", SMALL, "--shape", "2x8"], "not of the form input_ids=8x4096"),
        (["check", SMALL, "--shape", "x=2;8"], "not a list of sizes such as 8x4096"),
        (["check", SMALL, "--dim", "u0=1", "--dim", "u0=2"], "given twice"),
        (["check", SMALL, "--maximize", "batch"], "check does not take '--maximize'"),
        (["check", SMALL, "--cuts", "optimal"], "needs a device size"),
        (["check", SMALL, "--json", "--markdown", "-"], "--json takes standard output"),
        (["check", KERNELS, "--fail-on-fallback"], "needs a device size"),
        (["check", KERNELS, "--benchmark-memory-ratio", "nan"], "not a number"),
        (["check", KERNELS, "--benchmark-memory-ratio", "1.5"], "not a ratio in (0, 1]"),
        (["check", "-", "-"], "only once"),
        (["partition", KERNELS], "no graph found"),
        (["kernels", SMALL], "no kernel found"),
        (["plan", SMALL], "needs a device size"),
        (["plan", SMALL, SMALL, "--device", "h100"], "plan takes 1 file, but 2 were given"),
        (["plan", KERNELS, "--device", "h100"], "plan takes one graph"),
        (["devices", "h100"], "devices does not take 'h100'"),
    ],
)
def test_usage_errors(fxfit, arguments, message):
    error = fxfit.error(*arguments)
    assert message in error
    assert error.count("\n") == 1


@pytest.mark.parametrize("command", ["", "check", "partition", "schemas", "kernels", "plan", "diff", "devices"])
def test_help_has_examples(fxfit, command):
    done = fxfit(*command.split(), "--help")
    assert f"Examples:\n  fxfit {command}" in done.stdout
    assert done.stderr == ""


def test_version_is_the_reports(fxfit):
    assert fxfit("--version").stdout == f"fxfit {fxfit.json('check', SMALL)['tool_version']}\n"


def test_every_listed_device_is_a_preset(fxfit):
    text = fxfit("devices").stdout
    devices = fxfit.json("devices")["devices"]
    assert {"name": "ascend-910b3", "memory_bytes": 62420 << 20} in devices
    for device in devices:
        assert device["name"] in text
        assert fxfit.json("check", KERNELS, "--device", device["name"])["device"] == device


def test_a_repeatable_option_takes_one_value_and_counts_are_decimal(fxfit):
    settings = fxfit.json("check", "--targets", "Block", SMALL, "--targets-per-subgraph", "010")["settings"]
    assert (settings["targets"], settings["targets_per_subgraph"]) == (["Block"], 10)


@pytest.mark.parametrize(
    "option", [["--samples", "8"], ["--offload-hessians"], ["--offload-hessians", "--calibration=awq"]]
)
def test_an_option_with_no_effect_warns(fxfit, option):
    assert f"{option[0]} has no effect" in fxfit("check", SMALL, *option).stderr
    assert fxfit("check", SMALL, *option, "--quiet").stderr == ""


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "fxfit.toml").write_bytes(text.encode())
        return ["--config", tmp_path / "fxfit.toml"]

    return write


def test_config_gives_the_same_settings_as_options(fxfit, config):
    text = '\ufeffdevice-memory = "1 GiB"\r\ntargets = ["Block"]\r\ntargets_per_subgraph = 2\r\nverbose = true\r\n'
    options = ["--device-memory", "1GiB", "--targets", "Block", "--targets-per-subgraph", "2", "--verbose"]
    assert fxfit.json("check", SMALL, *config(text))["settings"] == fxfit.json("check", SMALL, *options)["settings"]


def test_the_command_line_wins_over_config(fxfit, config):
    file = config('device = "h100"\ntargets = ["Block"]\nreserve = 5')
    settings = fxfit.json("check", SMALL, *file, "--device-memory", "1GB", "--targets", "Linear")["settings"]
    assert (settings["device"], settings["device_memory"]) == (None, 10**9)
    assert (settings["targets"], settings["reserve"]) == (["Linear"], 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nsampels = 3", "line 2: sampels: there is no such option; did you mean 'samples'"),
        ("[check]\nsamples = 3", "line 1: check: there is no such option"),
        ("samples = 0", "line 1: samples: it must be more than 0"),
        ('json = "yes"', "line 1: json: expected true or false"),
        ("host-memory = 1\nhost_memory = 2", "given twice"),
        ("device = h100", "line 1, column 10"),
    ],
)
def test_config_errors(fxfit, config, text, message):
    error = fxfit.error("check", SMALL, *config(text))
    assert "fxfit.toml: " in error
    assert message in error


def test_the_ratio_variable_comes_last(fxfit, config):
    def ratio(*options):
        report = fxfit.json("check", KERNELS, *options, env={RATIO_VARIABLE: "0.5"})
        return report["settings"]["benchmark_memory_ratio"]

    assert ratio() == 0.5
    assert ratio(*config("benchmark-memory-ratio = 0.75")) == 0.75
    assert ratio(*config("benchmark-memory-ratio = 0.75"), "--benchmark-memory-ratio", "1") == 1


def without_timings(report):
    return {key: value for key, value in report.items() if key != "timings_ms"}


@pytest.mark.parametrize("path", [MODEL, KERNELS])
def test_standard_input_gives_the_same_report(fxfit, root, path):
    from_file = json.dumps(without_timings(fxfit.json("check", path)))
    piped = json.dumps(without_timings(fxfit.json("check", "-", stdin=(root / path).read_bytes())))
    assert piped == from_file.replace(path, "-")


def test_bad_standard_input_is_named(fxfit):
    assert "standard input: " in fxfit.error("check", "-")


def on_terminal(fxfit, root, stream, *arguments, **variables):
    """What a terminal on stdout or stderr is sent."""
    reader, writer = pty.openpty()
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, stream: writer}
    shown = b""
    with subprocess.Popen([fxfit.binary, *arguments], cwd=root, env={"TERM": "xterm", **variables}, **streams):
        os.close(writer)
        with contextlib.suppress(OSError):  # The end of a terminal's output is an error.
            while chunk := os.read(reader, 65536):
                shown += chunk
    os.close(reader)
    return shown.decode()


@pytest.mark.parametrize("command", ["check", "plan"])
def test_colour_only_on_a_terminal_that_wants_it(fxfit, root, command):
    arguments = [command, SMALL, "--device", "h100"]
    assert "\x1b[" in on_terminal(fxfit, root, "stdout", *arguments)
    assert "\x1b[" in on_terminal(fxfit, root, "stdout", *arguments, NO_COLOR="")
    assert "\x1b" not in on_terminal(fxfit, root, "stdout", *arguments, NO_COLOR="1")
    assert "\x1b" not in on_terminal(fxfit, root, "stdout", *arguments, TERM="dumb")
    assert "\x1b" not in on_terminal(fxfit, root, "stdout", *arguments, "--json")
    assert "\x1b" not in fxfit(*arguments).stdout


@pytest.mark.parametrize("quiet", [[], ["--quiet"]])
def test_a_slow_run_shows_progress_on_a_terminal_and_clears_it(fxfit, root, tmp_path, quiet):
    slow = tmp_path / "slow"
    os.mkfifo(slow)
    # The pipe opens once fxfit reads it, and then keeps it waiting.
    with subprocess.Popen(["sh", "-c", '(sleep 0.5; cat "$0") > "$1"', root / KERNELS, slow]):
        shown = on_terminal(fxfit, root, "stderr", "check", slow, SMALL, "--jobs", "1", *quiet)
    assert shown == ("" if quiet else "\rfile 2 of 2\r\x1b[K")


@pytest.mark.parametrize(("memory", "code"), [("1GiB", 0), ("1KiB", 1)])
def test_a_closed_pipe_is_quiet_and_keeps_the_verdict(fxfit, root, memory, code):
    reader, writer = os.pipe()
    os.close(reader)
    command = [fxfit.binary, "check", root / SMALL, "--device-memory", memory]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (code, b"")


def test_an_output_is_replaced_whole_and_keeps_its_mode_and_links(fxfit, tmp_path):
    report, link = tmp_path / "report.md", tmp_path / "link.md"
    report.write_text("old" * 100_000)
    report.chmod(0o640)
    link.symlink_to(report)
    fxfit("check", SMALL, "--markdown", link)
    assert "oldold" not in report.read_text()
    assert link.is_symlink()
    assert stat.S_IMODE(report.stat().st_mode) == 0o640
    assert sorted(tmp_path.iterdir()) == [link, report]


def test_a_failed_run_or_write_leaves_the_old_output(fxfit, tmp_path):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    page = tmp_path / "page.html"
    page.write_text("old")
    fxfit.error("check", SMALL, "missing.pt2", "--html", page)
    assert "page.html: cannot write to it" in fxfit.error("check", SMALL, "--html", page, preexec_fn=fill_the_disk)
    assert "cannot write to it" in fxfit.error("check", SMALL, "--html", tmp_path / "missing" / "page.html")
    assert page.read_text() == "old"
    assert list(tmp_path.iterdir()) == [page]


def test_no_input_is_overwritten(fxfit, root, tmp_path, config):
    model = shutil.copy(root / SMALL, tmp_path)
    for inputs, output in (([model], model), ([tmp_path], model), ([model, *config("")], tmp_path / "fxfit.toml")):
        assert "it is an input" in fxfit.error("check", *inputs, "--junit", output)
    assert (tmp_path / "static.pt2").read_bytes() == (root / SMALL).read_bytes()
    assert "two outputs" in fxfit.error("check", model, "--junit", tmp_path / "out", "--html", tmp_path / "out")
    for _ in range(2):
        fxfit("check", tmp_path, "--junit", tmp_path / "out.xml")


def test_jobs_do_not_change_the_report(fxfit):
    one, many = (fxfit.json("check", "tests/fixtures", "data/examples", "--jobs", jobs) for jobs in (1, 8))
    assert len(one["graphs"]) > 8
    assert without_timings(one) == without_timings(many)


def test_the_first_bad_file_is_the_error_with_any_number_of_jobs(fxfit):
    assert "first.pt2" in fxfit.error("check", MODEL, "first.pt2", "second.pt2", "--jobs", "8")


def test_a_folder_skips_foreign_files_but_not_broken_ones(fxfit, root, tmp_path):
    (tmp_path / "notes.txt").write_text("not a graph")
    assert re.search("no graph or kernel found.*1 file", fxfit.error("check", tmp_path))
    assert "notes.txt: skipped" in fxfit.error("check", tmp_path, "--verbose")
    assert "notes.txt: " in fxfit.error("check", tmp_path / "notes.txt")

    (tmp_path / "deep").mkdir()
    shutil.copy(root / SMALL, tmp_path / "deep" / "unnamed")
    (tmp_path / "pointer.pt2").write_text("version https://git-lfs.github.com/spec/v1")
    report = fxfit.json("check", tmp_path)
    assert (len(report["graphs"]), report["skipped_files"]) == (1, 2)
    assert "pointer.pt2: skipped" in report["warnings"][0]

    (tmp_path / "cut.json").write_text('{"fx_graph_version": 1, "nodes": [')
    assert "cut.json: " in fxfit.error("check", tmp_path)

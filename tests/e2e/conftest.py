import json
import os
import resource
import subprocess
from pathlib import Path

import pytest
from fake_exporter import Exporter

ROOT = Path(__file__).resolve().parents[2]
RATIO_VARIABLE = "INDUCTOR_ASCEND_SYMBOLIC_GROUP_MAX_BENCHMARK_MEMORY_RATIO"
MEMORY_CAP = 2 << 30


class Fxfit:
    """Runs the built program from the root of the checkout."""

    def __init__(self, binary):
        self.binary = binary

    def __call__(self, *arguments, code=0, stdin=b"", env=None, **popen_options):
        environment = {key: value for key, value in os.environ.items() if key != RATIO_VARIABLE} | (env or {})
        command = [self.binary, *map(str, arguments)]
        popen_options.setdefault("cwd", ROOT)
        done = subprocess.run(command, input=stdin, capture_output=True, env=environment, timeout=120, **popen_options)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert code is None or done.returncode == code, done.stderr or done.stdout[-2000:]
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def error(self, *arguments, **options):
        """The message of a run that must exit 2 and print nothing."""
        done = self(*arguments, code=2, **options)
        assert done.stdout == ""
        return done.stderr


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def fxfit():
    return Fxfit(str(Path(os.environ.get("FXFIT", ROOT / "build" / "fxfit")).resolve()))


@pytest.fixture
def capped(fxfit):
    """Runs under a memory cap, except for a sanitized build, which reserves terabytes of addresses."""
    with open(fxfit.binary, "rb") as binary:
        is_sanitized = b"san_init" in binary.read()

    def cap():
        if not is_sanitized:
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))

    return lambda *arguments, **options: fxfit(*arguments, preexec_fn=cap, **options)


@pytest.fixture
def exporter(root, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("exporter")
    monkeypatch.setenv("FXFIT_EXPORT", str(folder / "fxfit-export"))
    monkeypatch.setenv("FXFIT_CACHE", str(folder / "cache"))
    return Exporter(root, folder)

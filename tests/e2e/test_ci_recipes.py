"""Runs each fxfit and jq command of docs/ci.md."""

import os
import re
import shutil
import subprocess
from pathlib import Path


def test_the_recipes_run(fxfit, root, tmp_path):
    page = (root / "docs/ci.md").read_text().replace("\\\n", "")
    (tmp_path / "fxfit.toml").write_text(re.search(r"(?s)```toml\n(.*?)```", page)[1])
    shutil.copy(root / "data/examples/tiny-llama.pt2", tmp_path / "model.pt2")
    shutil.copy(root / "data/examples/kernels.json", tmp_path)
    baseline = fxfit("check", "model.pt2", "kernels.json", "--config", "fxfit.toml", "--json", cwd=tmp_path)
    (tmp_path / "baseline.json").write_text(baseline.stdout)
    environment = {"PATH": f"{Path(fxfit.binary).parent}:{os.environ['PATH']}", "GITHUB_STEP_SUMMARY": "summary.md"}
    arguments = re.search(r"set -- (.*); fi", page)[1].split()

    commands = re.findall(r"(?m)^ *((?:fxfit|jq) .*)", page)
    assert commands
    for command in commands:
        done = subprocess.run(
            ["sh", "-c", command, "sh", *arguments], cwd=tmp_path, env=environment, capture_output=True
        )
        # One of the example's kernels falls back.
        assert done.returncode == ("--fail-on-fallback" in command), (command, done.stderr)
        if command.startswith("jq"):
            assert done.stdout and b"null" not in done.stdout, command
    assert all((tmp_path / name).stat().st_size for name in ("summary.md", "fxfit.xml", "fxfit.html", "changes.md"))

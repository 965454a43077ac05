"""A script in the place of fxfit-export."""

import json
import sys

MODEL = "data/examples/tiny-llama.pt2"
SCRIPT = """#!{python}
import json, os, shutil, sys, time
words = sys.argv[1:]
with open({calls!r}, "a") as calls:
    print(json.dumps(words), file=calls)
exec(os.environ.get("BEFORE_EXPORT", ""))
print("fxfit-export: tracing", "a library's chatter", sep="\\n", file=sys.stderr)
shutil.copy({model!r}, words[words.index("-o") + 1])
with open(words[words.index("--stamp") + 1], "w") as stamp:
    print({version!r}, file=stamp)
"""


class Exporter:
    """The script, and what it was started with."""

    def __init__(self, root, folder):
        self.path, self.version, self.log = folder / "fxfit-export", folder / "version.py", folder / "calls"
        self.version.write_text("1")
        self.log.touch()
        names = {"calls": self.log, "model": root / MODEL, "version": self.version, "python": sys.executable}
        self.path.write_text(SCRIPT.format(**{key: str(value) for key, value in names.items()}))
        self.path.chmod(0o755)

    @property
    def calls(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

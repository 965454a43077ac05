"""Writes a file whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

StrPath = str | os.PathLike[str]


def refuse_overwriting(source: StrPath, output: StrPath) -> None:
    if Path(source).resolve() == Path(output).resolve():
        raise OSError(f"cannot write {output}: it is the input")


@contextmanager
def staged(output: StrPath) -> Iterator[Path]:
    """Yields a path to write, which replaces `output` if the block succeeds. A bad `output` fails before the block."""
    target = Path(output).resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {output}: it is not a regular file")
    try:
        folder = tempfile.TemporaryDirectory(prefix=".fxfit-", dir=target.parent)
    except OSError as error:
        raise OSError(f"cannot write {output}: {error.strerror}") from error
    with folder:
        draft = Path(folder.name) / target.name
        yield draft
        draft.replace(target)

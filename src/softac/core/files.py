"""Writing files without ever leaving half of one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from softac.core.errors import SoftacError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's complaints about `path` into refusals."""
    try:
        yield
    except OSError as error:
        raise SoftacError(
            f"Cannot write {path}: {error.strerror}. Choose a folder that you can write to, "
            "on a disk with room."
        ) from error


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as partial, writing(path):
        partial.write_bytes(content)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to fill. Afterwards `path` holds its old content or that, whatever went wrong."""
    partial = path.absolute().parent / f".{uuid.uuid4().hex}.partial"
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
    try:
        yield partial
        with writing(path):
            with partial.open("ab") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        _sync_folder(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def _sync_folder(path: Path) -> None:
    """So that a new name outlasts a power cut. Windows and some network disks cannot do this."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

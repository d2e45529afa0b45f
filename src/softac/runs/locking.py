"""Keeps other processes out of a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from softac.core.errors import SoftacError
from softac.core.files import writing


class FolderLock:
    """Its holder may take it again. The system lets go of it when the process dies."""

    def __init__(self, folder: Path, file: Path, if_taken: str) -> None:
        self._folder, self._file, self._if_taken = folder, file, if_taken
        self._lock = filelock.FileLock(file, timeout=0, thread_local=False)

    @contextmanager
    def held(self) -> Iterator[None]:
        with writing(self._folder):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except filelock.Timeout:
                raise SoftacError(self._if_taken) from None
        try:
            yield
        finally:
            self._lock.release()

"""A run's files. docs/formats.md describes them."""

import json
import os
import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from softac import __version__
from softac.core.config import Config
from softac.core.errors import SoftacError
from softac.core.files import write_atomically, writing
from softac.core.kinds import function_name
from softac.core.saving import Snapshot
from softac.deploy.actor import Actor
from softac.deploy.policy_file import path_in_run, write_actor
from softac.replay.ring import Ring
from softac.runs.checkpoint import MANIFEST, Checkpoint
from softac.runs.events import Events
from softac.runs.locking import FolderLock
from softac.runs.metrics import FILE, HEADER, Row, as_lines, read_rows

_LIBRARIES = ("jax", "jaxlib", "optax", "numpy", "gymnasium", "safetensors", "mujoco")


def config_record(env_name: str | None, preset: str, config: Config) -> dict[str, Any]:
    functions = {
        name: function_name(value) for name, value in vars(config).items() if callable(value)
    }
    return {"env": env_name, "preset": preset, **vars(config), **functions}


def require_unedited(path: Path, record: Mapping[str, Any], ignoring: Iterable[str]) -> None:
    """A run goes on with its checkpoint's settings, so an edit to config.json would be ignored."""
    written = json.loads((path / "config.json").read_bytes())
    for name in written.keys() - ignoring - {"env"}:
        if written[name] != record.get(name):
            raise SoftacError(
                f"{path / 'config.json'} has {name}={written[name]!r}, but the run was saved with "
                f"{record.get(name)!r}. Undo the edit, and give the new value as a setting or flag."
            )


class RunFolder:
    def __init__(self, path: Path, checkpoint: Checkpoint) -> None:
        self.path, self.checkpoint = path, checkpoint
        self._metrics = path / FILE
        self._events = Events(path)
        self._lock = FolderLock(
            path,
            checkpoint.folder / "lock",
            if_taken=f"Another agent is training or saving in {path}. Wait for it to end, or "
            "go on in a new run_dir (--run-dir).",
        )

    @staticmethod
    def create(path: Path, record: dict[str, Any]) -> RunFolder:
        folder = RunFolder(path, Checkpoint(path))
        documents = {path / "config.json": record, path / "versions.json": _versions()}
        ours = [*documents, folder._metrics, folder.checkpoint.folder / MANIFEST]
        ours += [path_in_run(path, best=best) for best in (False, True)]
        with writing(path):
            path.mkdir(parents=True, exist_ok=True)
            try:
                if any(file.exists() for file in ours):
                    raise FileExistsError
                folder._metrics.touch(exist_ok=False)  # of two processes, only one gets through
            except FileExistsError:
                raise SoftacError(
                    f"{path} already holds a run, and softac never overwrites one. Choose another "
                    "folder (--run-dir), or go on with that run: SAC.load, or softac resume."
                ) from None
        with ExitStack() as on_failure:  # so that the folder can be tried again
            for file in ours:
                on_failure.callback(file.unlink, missing_ok=True)
            for file, content in documents.items():
                _write_json(file, content)
            folder._append(b"")  # its header
            folder._events.rewrite([])
            on_failure.pop_all()
        return folder

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock.held():
            if not self.checkpoint.is_current():
                raise SoftacError(
                    f"Another agent has saved in {self.path} since this one did. Load that, or "
                    "save this one in a new folder."
                )
            yield

    def log(self, row: Row) -> None:
        self._append(as_lines([row]))
        if not self._events.append(row):
            self._events.rewrite(read_rows(self._metrics))

    def rewind_metrics(self, steps: int) -> list[Row]:
        """Drop the rows past `steps`, which a resumed run will write again, and return them."""
        with writing(self._metrics):
            self._metrics.touch()
        rows = read_rows(self._metrics)
        self._replace_rows([row for row in rows if row["steps"] <= steps])
        return [row for row in rows if row["steps"] > steps]

    def save_policy(self, actor: Actor, *, best: bool) -> None:
        write_actor(path_in_run(self.path, best=best), actor)

    def save_checkpoint(
        self, about: dict[str, Any], snapshot: Snapshot, rings: Mapping[str, Ring]
    ) -> None:
        with writing(self._metrics), self._metrics.open("ab") as file:
            os.fsync(file.fileno())  # a checkpoint must not outlast the rows before it
        if not (self.path / "config.json").exists():  # the folder was cleared since it was made
            _write_json(self.path / "config.json", about["config"])
        try:
            self.checkpoint.write(about, snapshot, rings)
        finally:
            self.checkpoint.sweep()

    def copy_records(self, source: RunFolder | None, latest: Actor) -> None:
        """Take the metrics and best policy of `source`. With no score, the latest is the best."""
        with writing(self._metrics):
            if not self._metrics.exists() or self._metrics.read_bytes().count(b"\n") <= 1:
                self.save_policy(latest, best=True)
        if source and source._metrics.is_file():
            self._replace_rows(read_rows(source._metrics))
        best = path_in_run(self.path, best=True)
        if source and (source.path / best.name).is_file():
            with writing(best):
                write_atomically(best, (source.path / best.name).read_bytes())

    def _replace_rows(self, rows: list[Row]) -> None:
        write_atomically(self._metrics, HEADER + as_lines(rows))
        self._events.rewrite(rows)

    def _append(self, lines: bytes) -> None:
        with writing(self._metrics), self._metrics.open("ab") as file:
            file.write(lines if file.tell() else HEADER + lines)


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_atomically(path, (json.dumps(content, indent=2) + "\n").encode())


def _versions() -> dict[str, str]:
    installed = {
        name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)
    }
    machine = {"python": platform.python_version(), "platform": platform.platform()}
    return {"softac": __version__, **machine, **installed}

"""A run's files. docs/formats.md describes them."""

import csv
import io
import json
import os
import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock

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

COLUMNS = (
    "steps",
    "updates",
    "episodes",
    "seconds",
    "episode_return",
    "episode_length",
    "eval_return",
    "eval_std",
    "critic_loss",
    "actor_loss",
    "entropy",
    "temperature",
    "target_q",
    "value_unit",
    "clipped_mass",
    "discrete_entropy",
    "discrete_temperature",
)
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
        self._metrics = path / "metrics.csv"
        self._lock = filelock.FileLock(checkpoint.folder / "lock", timeout=0, thread_local=False)

    @staticmethod
    def create(path: Path, record: dict[str, Any]) -> "RunFolder":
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
            folder._append(COLUMNS)
            on_failure.pop_all()
        return folder

    @contextmanager
    def held(self) -> Iterator[None]:
        """The system lets go of the lock when its process dies."""
        with writing(self.path):
            self.checkpoint.folder.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except filelock.Timeout:
                raise SoftacError(
                    f"Another agent is training or saving in {self.path}. Wait for it to end, or "
                    "go on in a new run_dir (--run-dir)."
                ) from None
        try:
            if not self.checkpoint.is_current():
                raise SoftacError(
                    f"Another agent has saved in {self.path} since this one did. Load that, or "
                    "save this one in a new folder."
                )
            yield
        finally:
            self._lock.release()

    def log(self, row: Mapping[str, float]) -> None:
        self._append(row.get(column, "") for column in COLUMNS)

    def rewind_metrics(self, steps: int) -> list[dict[str, str]]:
        """Drop the rows past `steps`, which a resumed run will write again, and return them."""
        with writing(self._metrics):
            self._metrics.touch()
            text = self._metrics.read_text("utf-8-sig", errors="replace")
        rows = list(csv.DictReader(io.StringIO(text.replace("\0", ""))))
        rows = [row for row in rows if None not in row.values()]  # a kill can cut the last one
        try:
            kept = [row for row in rows if float(row["steps"]) <= steps]
        except (KeyError, ValueError):
            raise SoftacError(
                f"{self._metrics} is not as softac wrote it. Move it away, to start a new one."
            ) from None
        lines = [COLUMNS, *([row.get(column, "") for column in COLUMNS] for row in kept)]
        write_atomically(self._metrics, _as_csv(lines).encode())
        return [row for row in rows if float(row["steps"]) > steps]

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

    def copy_records(self, source: "RunFolder | None", latest: Actor) -> None:
        """Take the metrics and best policy of `source`. With no score, the latest is the best."""
        with writing(self._metrics):
            if not self._metrics.exists() or self._metrics.read_bytes().count(b"\n") <= 1:
                self.save_policy(latest, best=True)
        for file in (self._metrics, path_in_run(self.path, best=True)):
            if source and (source.path / file.name).is_file():
                with writing(file):
                    write_atomically(file, (source.path / file.name).read_bytes())

    def _append(self, cells: Iterable[object]) -> None:
        with writing(self._metrics), self._metrics.open("ab") as file:
            file.write(_as_csv([cells]).encode())


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_atomically(path, (json.dumps(content, indent=2) + "\n").encode())


def _as_csv(lines: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(lines)
    return text.getvalue()


def _versions() -> dict[str, str]:
    installed = {
        name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)
    }
    machine = {"python": platform.python_version(), "platform": platform.platform()}
    return {"softac": __version__, **machine, **installed}

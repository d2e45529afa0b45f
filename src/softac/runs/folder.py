"""A run's files. docs/formats.md describes them."""

import csv
import json
import platform
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from softac import __version__
from softac.core.config import Config
from softac.core.errors import SoftacError
from softac.core.files import write_atomically, writing
from softac.core.kinds import function_name
from softac.core.trunks import trunk_name
from softac.deploy.actor import Actor
from softac.deploy.policy_file import path_in_run, write_actor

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


class RunFolder:
    def __init__(self, path: Path, env_name: str | None, preset: str, config: Config) -> None:
        self.path = path
        self._metrics = path / "metrics.csv"
        self._claim()
        record = {
            "env": env_name,
            "preset": preset,
            **vars(config),
            "trunk": trunk_name(config.trunk),
            "warmup_policy": config.warmup_policy and function_name(config.warmup_policy),
        }
        self._write_json("config.json", record)
        self._write_json("versions.json", _versions())
        self._append(COLUMNS)

    def log(self, row: Mapping[str, float]) -> None:
        self._append(row.get(column, "") for column in COLUMNS)

    def save(self, actor: Actor, *, best: bool) -> None:
        write_actor(path_in_run(self.path, best=best), actor)

    def _claim(self) -> None:
        ours = [self.path / "config.json", self.path / "versions.json", self._metrics]
        ours += [path_in_run(self.path, best=best) for best in (False, True)]
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                if any(file.exists() for file in ours):
                    raise FileExistsError
                self._metrics.touch(exist_ok=False)  # of two processes, only one gets through
            except FileExistsError:
                raise SoftacError(
                    f"{self.path} already holds a run, and softac never overwrites one. "
                    "Choose another run_dir (--run-dir)."
                ) from None

    def _append(self, cells: Iterable[object]) -> None:
        with writing(self._metrics), self._metrics.open("a", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerow(cells)

    def _write_json(self, name: str, content: dict[str, Any]) -> None:
        write_atomically(self.path / name, (json.dumps(content, indent=2) + "\n").encode())


def _versions() -> dict[str, str]:
    installed = {
        name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)
    }
    machine = {"python": platform.python_version(), "platform": platform.platform()}
    return {"softac": __version__, **machine, **installed}

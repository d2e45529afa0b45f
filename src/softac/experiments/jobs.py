"""One run, described so that another process can make it; and what came of it."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from softac.core.config_file import DEFAULT_STEPS, KINDS, with_functions
from softac.core.errors import SoftacError
from softac.core.files import write_atomically
from softac.core.presets import make_config

SCORES, LOG = "scores.json", "output.log"  # in a run's folder


@dataclass(frozen=True)
class Job:
    env: str | Callable[..., Any]
    preset: str
    steps: int
    settings: Mapping[str, Any]  # in which a function may still be `file.py:Name`
    demonstrations: str | None = None
    together: bool = False  # in one compiled loop,
    beside: tuple[tuple[int, Path], ...] = ()  # with these other seeds, in these folders

    @staticmethod
    def of(values: Mapping[str, Any], demonstrations: str | None = None) -> Job:
        """From flat names, as a config file has them."""
        env = values.get("env")
        if env is None:
            raise SoftacError("There is no env. Give ENV, or a --config file that names one.")
        if not (isinstance(env, str) or callable(env)):
            raise SoftacError(
                "Each run builds its own env, and an instance is never cloned. Pass an id, "
                "'path/to/file.py:Name', or a function that makes the env."
            )
        blank = Job(env, "default", DEFAULT_STEPS, {}, demonstrations)
        return blank.changed({name: value for name, value in values.items() if name != "env"})

    def changed(self, values: Mapping[str, Any]) -> Job:
        settings = {**self.settings, **values}
        preset = KINDS["preset"].check("preset", settings.pop("preset", self.preset))
        steps = KINDS["steps"].check("steps", settings.pop("steps", self.steps))
        return replace(self, preset=preset, steps=steps, settings=settings)

    def values(self) -> dict[str, Any]:
        return {"env": self.env, "preset": self.preset, "steps": self.steps, **self.settings}

    def check(self) -> None:
        """Refuse settings that cannot work. It runs none of the user's code."""
        make_config(self.preset, with_functions(self.settings, load=lambda _: print))


@dataclass(frozen=True)
class Outcome:
    """`score` is the mean return of the final evaluation. Without one, `error` says why."""

    score: float | None = None
    error: str | None = None
    refused: bool = False  # by softac, and not through a fault in the env
    died: bool = False  # the process did
    rows: int = 0  # of the replay, in a job that was only started;
    row_bytes: int = 0  # and the size of each

    def __str__(self) -> str:
        return f"failed. {self.error}" if self.score is None else f"return {self.score:.6g}"


def read_scores(folder: Path) -> dict[int, float]:
    """By the steps that were asked for. If they are lost, the checkpoint can give the last."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        saved = json.loads((folder / SCORES).read_bytes())
        return {int(steps): float(score) for steps, score in saved.items()}
    return {}


def add_score(folder: Path, steps: int, score: float) -> None:
    write_atomically(folder / SCORES, json.dumps(read_scores(folder) | {steps: score}).encode())

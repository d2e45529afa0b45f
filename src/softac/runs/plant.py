"""Training on a plant that owns the loop."""

from typing import Any

import numpy as np

from softac.core.errors import SoftacError
from softac.core.saving import Snapshot
from softac.core.types import Observation
from softac.envs.answers import read_start, read_step
from softac.runs.training import Trainer


class Plant:
    def __init__(self, trainer: Trainer) -> None:
        self._trainer, self._collector = trainer, trainer.collector
        self._interface = trainer.interface
        self._arrival: Observation | None = None  # where the open episode's last step led
        self._awaits_outcome = False

    def act(self, observation: Any) -> Any:
        try:
            row = read_start(self._interface, observation)
        except SoftacError as error:
            raise SoftacError(f"In act, after step {self._trainer.steps}, {error}") from None
        if not self._follows_on(row):
            self._collector.replay.returns.end_episode(0, terminated=False)
            self._collector.start(0, row)
        self._arrival = None  # the plant will move, whether or not we hear of it
        rows = self._collector.actions(self._trainer.actor(), {0: observation})
        self._awaits_outcome = True
        return self._interface.actions.to_env(rows)

    def observe(self, observation: Any, reward: Any, terminated: Any, truncated: Any) -> None:
        if not self._awaits_outcome:
            raise SoftacError("observe tells what came of an action, so call act before each one.")
        self._awaits_outcome = False
        try:
            step = read_step(self._interface, observation, reward, terminated, truncated)
        except SoftacError as error:
            self._collector.abandon_episodes()
            raise SoftacError(
                f"At step {self._trainer.steps + 1}, {error} Nothing from this step was used."
            ) from None
        as_read = step.observation.map(np.copy)
        self._collector.record(0, step)
        self._trainer.target = self._trainer.planned = self._trainer.steps
        if not (step.terminated or step.truncated):
            self._arrival = as_read
        self._trainer.catch_up()

    def snapshot(self) -> Snapshot:
        return {"under_way": self._collector.mid_episode, "envs": None}

    def restore(self, snapshot: Snapshot) -> str | None:
        """If an episode was open, why it cannot go on."""
        self._collector.abandon_episodes()
        return "the plant's state is not softac's to restore" if snapshot["under_way"] else None

    def _follows_on(self, row: Observation) -> bool:
        if self._arrival is None:
            return False
        if all(map(np.array_equal, row.arrays, self._arrival.arrays, strict=True)):
            return True
        if self._interface.observations.history > 1 or self._interface.action_repeat > 1:
            raise SoftacError(
                "With history or action_repeat, act must be given the observation that observe "
                "was last given. To start afresh, end the episode with truncated=True."
            )
        return False

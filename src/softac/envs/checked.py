"""Envs whose every answer is checked and copied before anything else sees it."""

import hashlib
from typing import Any

import numpy as np

from softac.core.errors import SoftacError
from softac.core.interface import Interface
from softac.core.saving import Snapshot
from softac.core.types import HostArray, Observation
from softac.envs.answers import Step, bad_reset, bad_step, read_start, read_step, unpack
from softac.envs.fleets import Fleet

LONGEST_REWIND = 100_000  # env steps


class CheckedEnvs:
    """`steps` is only for messages. If one lane's answer is refused, so are all the others'."""

    def __init__(self, fleet: Fleet, interface: Interface) -> None:
        self.fleet, self._interface = fleet, interface
        self.latest: dict[int, Any] = {}  # in each open episode, the observation as it was given
        self.episode_steps = [0] * fleet.lanes
        self._seen: list[Any] = [None] * fleet.lanes  # as `latest`, but also in ended episodes
        self._actions = [bytearray() for _ in range(fleet.lanes)]  # of each episode, to rewind it

    def begin(self, seed: int | None, steps: int) -> dict[int, Observation]:
        """The episodes that start now. A seed restarts them all."""
        starts, lane = {}, None
        if seed is not None:
            self.latest.clear()
        try:
            for lane, answer in self.fleet.begin(seed).items():
                self.latest[lane], _ = unpack(answer, "reset", ("observation", "info"))
                starts[lane] = read_start(self._interface, self.latest[lane])
                self.episode_steps[lane], self._seen[lane] = 0, self.latest[lane]
                self._actions[lane].clear()
        except SoftacError as error:
            raise bad_reset(steps, lane, error) from error.__cause__
        return starts

    def step(self, actions: HostArray, steps: int) -> dict[int, Step]:
        checked: dict[int, Step] = {}
        lane = None
        try:
            for lane, answer in self.fleet.step(self._interface.actions, actions).items():
                self.episode_steps[lane] += 1
                names = ("observation", "reward", "terminated", "truncated", "info")
                checked[lane] = read_step(self._interface, *unpack(answer, "step", names))
                self.latest[lane] = self._seen[lane] = answer[0]
                if self.fleet.rewindable and self.episode_steps[lane] <= LONGEST_REWIND:
                    self._actions[lane] += actions[lane].tobytes()
        except SoftacError as error:
            length = self.episode_steps[lane or 0]
            raise bad_step(steps + len(checked) + 1, lane, length, error) from error.__cause__
        except ValueError as error:
            if "(expected 5, got 4)" not in str(error):  # from a wrapper, before softac saw them
                raise
            raise SoftacError(
                f"At step {steps + 1}, the env's step returned the four values of the old Gym API. "
                "Port it to Gymnasium's, with terminated and truncated."
            ) from error
        for lane, step in checked.items():
            if step.terminated or step.truncated:
                self.fleet.ended(lane)
                del self.latest[lane]
        return checked

    def snapshot(self) -> Snapshot | None:
        """What `rewind` needs. None if the envs cannot be rewound."""
        if not self.fleet.rewindable or max(self.episode_steps) > LONGEST_REWIND:
            return None
        return {
            "bookmarks": list(self.fleet.bookmarks()),
            "actions": [np.frombuffer(bytes(taken), np.float32) for taken in self._actions],
            "observations": [self._digest(seen) for seen in self._seen],
            "open": list(self.latest),
        }

    def rewind(self, snapshot: Snapshot) -> bool:
        """Play each lane's last episode again. Did they all arrive where they were?"""
        space = self._interface.actions
        taken = [actions.reshape(-1, 1, space.columns) for actions in snapshot["actions"]]
        actions = [[space.to_env(row) for row in rows] for rows in taken]
        results = self.fleet.rewind(list(zip(snapshot["bookmarks"], actions, strict=True)))
        for lane, (observation, agrees) in enumerate(results):
            if not agrees or self._digest(observation) != snapshot["observations"][lane]:
                return False
        for lane, (observation, _) in enumerate(results):
            self._seen[lane], self._actions[lane] = observation, bytearray(taken[lane].tobytes())
            self.episode_steps[lane] = len(taken[lane])
            if lane in snapshot["open"]:
                self.latest[lane] = observation
            else:
                self.fleet.ended(lane)
        return True

    def _digest(self, observation: Any) -> str:
        arrays = self._interface.observations.read(observation, (), "the observation").arrays
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()

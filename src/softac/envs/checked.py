"""Envs whose every answer is checked and copied before anything else sees it."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np

from softac.core.errors import SoftacError
from softac.core.interface import Interface
from softac.core.leaves import LARGEST, as_numbers
from softac.core.saving import Snapshot
from softac.core.types import HostArray, Observation
from softac.envs.fleets import SUCCESS_KEYS, Fleet

LONGEST_REWIND = 100_000  # env steps
_WHAT = "the observation"


class Step(NamedTuple):
    observation: Observation  # one row
    reward: float
    terminated: bool
    truncated: bool
    success: bool | None  # only at an episode's end, and if the env tells


class CheckedEnvs:
    """`steps` is only for messages. If one lane's answer is refused, so are all the others'."""

    def __init__(self, fleet: Fleet, interface: Interface) -> None:
        self.fleet, self._interface = fleet, interface
        self.latest: dict[int, Any] = {}  # in each open episode, the observation as it was given
        # As the env declares it, or else as the first truncation shows it.
        self.time_limit: int | None = fleet.time_limit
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
                self.latest[lane], _ = _unpack(answer, "reset", ("observation", "info"))
                starts[lane] = read_start(self._interface, self.latest[lane])
                self.episode_steps[lane], self._seen[lane] = 0, self.latest[lane]
                self._actions[lane].clear()
        except SoftacError as error:
            raise _bad_reset(steps, lane, error) from error.__cause__
        return starts

    def step(self, actions: HostArray, steps: int) -> dict[int, Step]:
        checked: dict[int, Step] = {}
        lane = None
        try:
            for lane, answer in self.fleet.step(self._interface.actions, actions).items():
                self.episode_steps[lane] += 1
                names = ("observation", "reward", "terminated", "truncated", "info")
                checked[lane] = read_step(self._interface, *_unpack(answer, "step", names))
                self.latest[lane] = self._seen[lane] = answer[0]
                if self.fleet.rewindable and self.episode_steps[lane] <= LONGEST_REWIND:
                    self._actions[lane] += actions[lane].tobytes()
        except SoftacError as error:
            length = self.episode_steps[lane or 0]
            raise _bad_step(steps + len(checked) + 1, lane, length, error) from error.__cause__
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
                if step.truncated and self.time_limit is None:
                    self.time_limit = self.episode_steps[lane]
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
        arrays = self._interface.observations.read(observation, (), _WHAT).arrays
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def read_lanes(
    interface: Interface,
    lanes: HostArray,
    observations: Any,
    steps: int,
    rewards: HostArray | None = None,
    lengths: HostArray | None = None,
) -> Observation:
    """Many lanes' observations at once: after a reset, or with `rewards` after a step."""
    if rewards is None or np.all(np.abs(rewards) < LARGEST):
        with suppress(SoftacError):
            return interface.observations.read(observations, lanes.shape, _WHAT)
    for index, lane in enumerate(lanes):  # one by one, to name the culprit
        try:
            read_start(interface, jax.tree.map(itemgetter(index), observations))
            _reward(0.0 if rewards is None else rewards[index])
        except SoftacError as error:
            if lengths is None:
                raise _bad_reset(steps, lane, error) from None
            raise _bad_step(steps + index + 1, lane, lengths[index], error) from None
    raise AssertionError("A batch was refused, but none of its rows.")


def _bad_reset(steps: int, lane: int | None, error: SoftacError) -> SoftacError:
    which = "" if lane is None else f" of env {lane}"
    return SoftacError(f"At the reset{which} after step {steps}, {error}")


def _bad_step(step: int, lane: int | None, length: int, error: SoftacError) -> SoftacError:
    which = "" if lane is None else f" (env {lane}, step {length} of its episode)"
    return SoftacError(
        f"At step {step}{which}, {error} Fix the env: nothing from this step was used."
    )


def read_start(interface: Interface, observation: Any) -> Observation:
    row = interface.observations.read(observation, (), _WHAT)
    interface.require_live(row.numbers, _WHAT)
    return row


def read_step(
    interface: Interface,
    observation: Any,
    reward: Any,
    terminated: Any,
    truncated: Any,
    info: Any = None,
) -> Step:
    row = interface.observations.read(observation, (), _WHAT)
    if not (terminated or truncated):
        interface.require_live(row.numbers, _WHAT)
    elif interface.stuck(row.numbers):  # with no action left, no value follows
        terminated = True
    success = _success(info) if terminated or truncated else None
    return Step(row, _reward(reward), bool(terminated), bool(truncated), success)


def success_rate(outcomes: Iterable[bool | None]) -> float | None:
    """Some envs speak up only on a success, so among their episodes silence is a failure."""
    told = list(outcomes)
    return told.count(True) / len(told) if told.count(None) < len(told) else None


def _success(info: Any) -> bool | None:
    """None unless it holds one flag or number. `info` is the env's own, so nothing is refused."""
    for key in SUCCESS_KEYS if isinstance(info, Mapping) else ():
        try:
            flag = np.asarray(info[key])
        except (KeyError, TypeError, ValueError):
            continue
        value = flag.item() if flag.size == 1 else None
        if isinstance(value, int | float | np.bool_):
            return bool(value > 0)
    return None


def _unpack(answer: Any, method: str, names: tuple[str, ...]) -> tuple[Any, ...]:
    if not isinstance(answer, tuple) or len(answer) != len(names):
        raise SoftacError(
            f"the env's {method} did not return ({', '.join(names)}). That of the old Gym API "
            "must be ported to Gymnasium's."
        )
    return answer


def _reward(reward: Any) -> float:
    if isinstance(reward, float) and abs(reward) < LARGEST:
        return float(reward)
    numbers = as_numbers(reward, "the reward")
    if numbers.size != 1:
        raise SoftacError(f"the reward has shape {numbers.shape}, but must be one number.")
    return float(numbers.item())

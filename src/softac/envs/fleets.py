"""One env or many, behind one interface.

Each env is a lane. An env's answers come back as it gave them, by lane.
"""

from collections.abc import Sequence
from typing import Any, Protocol

from softac.core.actions import Actions
from softac.core.types import HostArray
from softac.envs.sources import Env, Spaces
from softac.envs.wrappers import declared_time_limit, refuse_normalisers


class Fleet(Protocol):
    lanes: int
    spaces: Spaces
    time_limit: int | None  # if the env declares one
    specimen: Any  # one of the envs, for its attributes
    core: object  # the same for two fleets that step the same env
    rewindable: bool  # only where softac built each env: an instance may be hardware

    def begin(self, seed: int | None) -> dict[int, Any]:
        """What `reset` gave, in the lanes where an episode starts now. A seed restarts them all."""

    def step(self, actions: Actions, rows: HostArray) -> dict[int, Any]:
        """What `step` gave, in the lanes that took one."""

    def ended(self, lane: int) -> None:
        """Hear that the latest step ended this lane's episode."""

    def bookmarks(self) -> Sequence[Any]:
        """For each lane, what `rewind` needs."""

    def rewind(self, episodes: list[tuple[Any, list[Any]]]) -> Sequence[tuple[Any, bool]]:
        """From each lane's bookmark and actions: its observation, and whether all else agrees."""

    def close(self) -> None: ...


class InProcess:
    """Plain envs, stepped one after another."""

    def __init__(self, envs: list[Env], rewindable: bool) -> None:
        self.rewindable = rewindable
        self.envs, self.lanes, self.specimen = envs, len(envs), envs[0]
        self.core: object = self.specimen.unwrapped
        names = Spaces._fields
        self.spaces = Spaces._make(getattr(self.specimen, name, None) for name in names)
        self.time_limit = declared_time_limit(self.specimen)
        self._ended: list[int] = []
        refuse_normalisers(self.specimen)

    def begin(self, seed: int | None) -> dict[int, Any]:
        lanes, self._ended = self._ended, []
        if seed is None:
            return {lane: self.envs[lane].reset(seed=None) for lane in lanes}
        return {lane: env.reset(seed=seed + lane) for lane, env in enumerate(self.envs)}

    def step(self, actions: Actions, rows: HostArray) -> dict[int, Any]:
        return {
            lane: env.step(actions.to_env(rows[lane : lane + 1]))
            for lane, env in enumerate(self.envs)
        }

    def ended(self, lane: int) -> None:
        self._ended.append(lane)

    def bookmarks(self) -> Sequence[Any]:
        return [env.get_wrapper_attr("bookmark")() for env in self.envs]

    def rewind(self, episodes: list[tuple[Any, list[Any]]]) -> Sequence[tuple[Any, bool]]:
        return [env.get_wrapper_attr("rewind")(episodes) for env in self.envs]

    def close(self) -> None:
        for env in self.envs:
            env.close()

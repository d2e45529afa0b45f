"""A vector env as a fleet. Nothing else knows of autoreset."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from multiprocessing import connection
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.vector.async_vector_env import AsyncState
from gymnasium.vector.utils import batch_space, iterate

from softac.core.actions import Actions
from softac.core.errors import SoftacError
from softac.core.types import HostArray
from softac.envs.answers import SUCCESS_KEYS
from softac.envs.sources import Spaces, VectorEnv
from softac.envs.wrappers import declared_time_limit, refuse_normalisers


class Vectorised:
    """A Gymnasium vector env in any autoreset mode, or an envpool."""

    def __init__(self, env: VectorEnv, rewindable: bool) -> None:
        self.rewindable = rewindable
        self.env, self.lanes, self._inner = env, env.num_envs, env.unwrapped
        self.core: object = self._inner
        self.spaces = Spaces(env.single_observation_space, env.single_action_space)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._is_envpool = isinstance(self._inner, gymnasium.Env)
        self._batched = batch_space(env.single_observation_space, self.lanes)
        self._ended: list[int] = []
        self._latest: list[Any] = []  # the observations that the vector env last returned
        self._restarted: list[int] = []
        if getattr(self._inner, "is_async", False):
            raise SoftacError("An envpool must step all its envs together. Leave batch_size out.")
        self.specimen = self._find_specimen()
        self.time_limit = declared_time_limit(self.specimen)
        for wrapped in (env, self.specimen):
            refuse_normalisers(wrapped)

    def begin(self, seed: int | None) -> dict[int, Any]:
        if seed is not None:
            self._reset(seed=None if self._is_envpool else seed)  # which is seeded when it is made
            # Without shared memory, a worker's pending autoreset outlives a reset.
            forgetful = not getattr(self._inner, "shared_memory", True)
            if not (forgetful and self._mode is AutoresetMode.NEXT_STEP):
                self._ended = []
            self._restarted = [lane for lane in range(self.lanes) if lane not in self._ended]
        elif self._ended and self._mode is not AutoresetMode.NEXT_STEP:
            if self._mode is AutoresetMode.DISABLED:
                self._reset(options={"reset_mask": np.isin(range(self.lanes), self._ended)})
            self._restarted, self._ended = self._ended, []
        lanes, self._restarted = self._restarted, []
        return {lane: (self._latest[lane], {}) for lane in lanes}

    def step(self, actions: Actions, rows: HostArray) -> dict[int, Any]:
        with self._watching_workers():
            answer = self.env.step(actions.to_env(rows, (self.lanes,)))
        if len(answer) != len(("observation", "reward", "terminated", "truncated", "info")):
            return {0: answer}
        observations, rewards, terminated, truncated, info = answer
        arrivals = self._latest = list(iterate(self._batched, observations))
        if self._mode is AutoresetMode.SAME_STEP and "final_obs" in info:
            finals = zip(info["_final_obs"], info["final_obs"], arrivals, strict=True)
            arrivals = [final if ended else arrival for ended, final, arrival in finals]
        infos = [
            _lane_info(info, lane) if any(flags) else None
            for lane, flags in enumerate(zip(terminated, truncated, strict=True))
        ]
        answers = zip(arrivals, rewards, terminated, truncated, infos, strict=True)
        # Lanes still marked as ended have spent this call on their reset.
        self._restarted, self._ended = self._ended, []
        stepped = dict(enumerate(answers))
        for lane in self._restarted:
            del stepped[lane]
        return stepped

    def ended(self, lane: int) -> None:
        self._ended.append(lane)

    def bookmarks(self) -> Sequence[Any]:
        return self._call("bookmark")

    def rewind(self, episodes: list[tuple[Any, list[Any]]]) -> Sequence[tuple[Any, bool]]:
        return self._call("rewind", episodes)

    def close(self) -> None:
        self.env.close()

    def _call(self, method: str, *arguments: Any) -> Sequence[Any]:
        assert isinstance(self._inner, AsyncVectorEnv)
        with self._watching_workers():
            return self._inner.call(method, *arguments)

    def _reset(self, **arguments: Any) -> None:
        with self._watching_workers():
            observations, _ = self.env.reset(**arguments)
        self._latest = list(iterate(self._batched, observations))

    def _find_specimen(self) -> Any:
        if isinstance(self._inner, SyncVectorEnv):
            return self._inner.envs[0]
        if isinstance(self._inner, AsyncVectorEnv):
            # Built and closed, as Gymnasium does for spaces.
            with self._inner.env_fns[0]() as specimen:
                return specimen
        return self.env

    @contextmanager
    def _watching_workers(self) -> Iterator[None]:
        pool = self._inner
        if isinstance(pool, AsyncVectorEnv) and pool.closed:
            raise SoftacError("The vector env's workers have ended. Make a new agent.")
        try:
            yield
        except BaseException as error:
            if not isinstance(pool, AsyncVectorEnv):
                raise
            broken_pipe = isinstance(error, EOFError | ConnectionError)
            if not broken_pipe and None not in pool.parent_pipes:
                raise
            raise SoftacError(_end_workers(pool, error, broken_pipe)) from error


def _lane_info(info: Any, lane: int) -> Any:
    """What bears on one env's success, from a vector env's `info`."""

    def has(key: str) -> bool:
        return key in info and (f"_{key}" not in info or bool(info[f"_{key}"][lane]))

    if not isinstance(info, Mapping):
        return info[lane] if isinstance(info, list) else None
    if has("final_info"):  # the rest is then about the reset that followed
        final = info["final_info"]
        return _lane_info(final, lane) if isinstance(final, Mapping) else final[lane]
    return {key: info[key][lane] for key in SUCCESS_KEYS if has(key) and np.ndim(info[key])}


def _end_workers(pool: AsyncVectorEnv, error: BaseException, broken_pipe: bool) -> str:
    """End the survivors, which would wait for ever, and say which worker was lost."""
    if broken_pipe:
        exited = connection.wait([worker.sentinel for worker in pool.processes], timeout=5)
        lane = next((i for i, w in enumerate(pool.processes) if w.sentinel in exited), None)
    else:
        lane = [pipe is None for pipe in pool.parent_pipes].index(True)
    pool._state = AsyncState.DEFAULT  # or closing would wait for the lost answer
    pool.close(terminate=True)
    if broken_pipe and lane is not None:
        return f"the worker of env {lane} died, with exit code {pool.processes[lane].exitcode}."
    return f"the worker of env {lane} raised {error!r}."

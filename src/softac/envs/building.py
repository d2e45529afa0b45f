"""From a source to a fleet of envs."""

import os
import signal
from contextlib import ExitStack
from functools import partial
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AsyncVectorEnv, AutoresetMode

from softac.core.errors import SoftacError
from softac.envs.fleets import Fleet, InProcess
from softac.envs.pure.env import JaxEnv
from softac.envs.pure.fleet import PureFleet
from softac.envs.pure.suites import unveiled
from softac.envs.rewinding import Rewindable
from softac.envs.sources import Env, EnvSource, is_instance, make_env
from softac.envs.vectorised import Vectorised

EPISODES_AT_ONCE = 10  # in a JAX env, where a step of many costs little more than a step of one


def make_evaluation_fleet(source: EnvSource, kwargs: dict[str, Any] | None = None) -> Fleet:
    fleet = make_fleet(source, kwargs)
    return PureFleet(fleet.env, EPISODES_AT_ONCE) if isinstance(fleet, PureFleet) else fleet


def make_fleet(
    source: EnvSource, kwargs: dict[str, Any] | None = None, lanes: int = 1, workers: bool = False
) -> Fleet:
    """If it is refused, the envs that were built for it are closed."""
    with ExitStack() as on_refusal:

        def make() -> Any:
            env = make_env(source, kwargs)
            if not is_instance(source) and not isinstance(env, JaxEnv):
                on_refusal.callback(env.close)
            return env

        first = make()
        if isinstance(first, gymnasium.Env) and not workers:
            first = unveiled(first) or first
        if isinstance(first, JaxEnv):
            if workers:
                raise SoftacError("env_workers has no effect on a JAX env. Leave it out.")
            return PureFleet(first, lanes)
        if isinstance(first, gymnasium.vector.VectorEnv):
            if workers or lanes not in (1, first.num_envs):
                raise SoftacError(
                    "num_envs and env_workers have no effect on a vector env. Leave them out."
                )
            fleet: Fleet = Vectorised(first, rewindable=False)
        elif is_instance(source) and (workers or lanes > 1):
            raise SoftacError(
                "num_envs and env_workers need an id or a function that makes the env: an "
                "instance is never cloned."
            )
        elif workers:
            on_refusal.close()
            pool = _spawn(source, kwargs, lanes)
            on_refusal.callback(pool.close)
            fleet = Vectorised(pool, rewindable=True)
        else:
            envs = [first, *(make() for _ in range(lanes - 1))]
            if len({id(env.unwrapped) for env in envs}) < lanes:
                raise SoftacError("num_envs needs a function that makes a new env at each call.")
            built = not is_instance(source)
            if built:
                envs = [Rewindable(env, lane) for lane, env in enumerate(envs)]
            fleet = InProcess(envs, rewindable=built)
        on_refusal.pop_all()
    return fleet


def _spawn(source: EnvSource, kwargs: dict[str, Any] | None, lanes: int) -> AsyncVectorEnv:
    """By spawn: a fork of a process in which JAX runs its threads can deadlock."""
    spec = gymnasium.registry.get(source) if isinstance(source, str) else None
    make = partial(_make_in_worker, os.getpid(), source, spec, kwargs)
    try:
        return AsyncVectorEnv(
            [partial(make, lane) for lane in range(lanes)],
            context="spawn",
            autoreset_mode=AutoresetMode.DISABLED,
        )
    except (EOFError, ConnectionError) as error:
        raise SoftacError(
            "A worker died as it started. Workers import your script again, so its training must "
            "stand under `if __name__ == '__main__':`."
        ) from error


def _make_in_worker(
    parent: int, source: EnvSource, spec: EnvSpec | None, kwargs: dict[str, Any] | None, lane: int
) -> Env:
    if os.getpid() != parent:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides how a run ends
        if spec is not None:  # the parent's program may have registered it
            gymnasium.registry.setdefault(spec.id, spec)
    env = make_env(source, kwargs)
    assert isinstance(env, gymnasium.Env)
    return Rewindable(env, lane)

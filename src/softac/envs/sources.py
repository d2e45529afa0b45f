"""From what a user passes as an env to a Gymnasium env or a JAX env."""

import inspect
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import gymnasium

from softac.core.errors import SoftacError, how_to_install
from softac.core.user_code import load_function, names_a_file
from softac.envs.pure import suites
from softac.envs.pure.env import JaxEnv


class Spaces(NamedTuple):
    """Stands for a plant that owns the loop, and calls the agent's `act` and `observe`."""

    observation_space: gymnasium.Space[Any]
    action_space: gymnasium.Space[Any]


type Env = gymnasium.Env[Any, Any]
type VectorEnv = gymnasium.vector.VectorEnv[Any, Any, Any]
type EnvSource = str | Env | VectorEnv | JaxEnv | Callable[..., Env | VectorEnv | JaxEnv]

_EXTRAS = {"gymnasium.envs.mujoco": "mujoco", "gymnasium.envs.box2d": "box2d"}


def is_instance(source: object) -> bool:
    return isinstance(source, gymnasium.Env | gymnasium.vector.VectorEnv) or suites.is_pure(source)


def safe_to_build(recorded: str | None, remedy: str) -> str:
    """A stored name is built only if it is a plain id: one with a colon would import code."""
    if recorded is None:
        raise SoftacError(f"This was trained on an env object. Name an env with {remedy}.")
    if ":" in recorded:
        raise SoftacError(
            f"This was trained on {recorded!r}. Building that runs its code, which softac never "
            f"does on a file's word. If you trust it, pass it again with {remedy}."
        )
    return recorded


def make_env(source: EnvSource, kwargs: dict[str, Any] | None = None) -> Env | VectorEnv | JaxEnv:
    env: Any = source
    if isinstance(source, str) and not names_a_file(source):
        env = _from_id(source, kwargs or {})
    elif isinstance(source, str) or (callable(source) and not is_instance(source)):
        env = _call(load_function(source) if isinstance(source, str) else source, kwargs or {})
    elif kwargs:
        raise SoftacError("env_kwargs has no effect on an env that is built already. Leave it out.")
    if suites.is_pure(env):
        return suites.as_jax_env(env)
    if not is_instance(env):
        looks_old = hasattr(env, "step") and hasattr(env, "reset")
        raise SoftacError(
            f"softac needs a gymnasium.Env, VectorEnv or JAX env, but got {type(env).__name__}. "
            + (
                "Port an env of the old Gym API, or wrap it in shimmy.GymV21CompatibilityV0."
                if looks_old
                else "Pass an id such as 'Pendulum-v1', an env, or a function that returns one."
            )
        )
    made: Env | VectorEnv = env
    if isinstance(made, gymnasium.Env) and (error := _misfit(made.unwrapped.reset, {"seed": 0})):
        raise SoftacError(f"The env's reset has the old Gym API ({error}). Port it to Gymnasium's.")
    return made


def _call(function: Callable[..., Any], kwargs: dict[str, Any]) -> Any:
    if error := _misfit(function, kwargs):
        raise SoftacError(f"Cannot build the env: {error}. Check env_kwargs.")
    return function(**kwargs)


def _misfit(function: Callable[..., Any], kwargs: dict[str, Any]) -> str | None:
    try:
        with suppress(ValueError):  # a compiled function may have no signature
            inspect.signature(function).bind(**kwargs)
    except TypeError as error:
        return str(error)
    return None


def _from_id(env_id: str, kwargs: dict[str, Any]) -> Env | JaxEnv:
    if env_id not in gymnasium.registry and (found := suites.from_id(env_id, kwargs)):
        return found
    try:
        if env_id.count(":") > 1 or env_id.startswith((":", ".")):
            raise gymnasium.error.Error("It is not a well-formed id.")
        _register(env_id)
        # softac checks every step itself, and its refusals name the step.
        return gymnasium.make(env_id, **{"disable_env_checker": True, **kwargs})
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        raise SoftacError(f"Cannot build {env_id!r}. {_missing(env_id, error)}") from error
    except gymnasium.error.Error as error:
        if env_id.startswith("dm_control/") and not find_spec("dm_control"):
            raise SoftacError(f"Cannot build {env_id!r}. {how_to_install('dm-control')}") from error
        raise SoftacError(
            f"Unknown env {env_id!r}. {error} For an env of your own, pass 'module:Id-v0' "
            "or 'path/to/file.py:ClassOrFunction'. Other suites come with the extras "
            "softac[robotics] and softac[dm-control]."
        ) from error
    except TypeError as error:
        if not kwargs:
            raise
        raise SoftacError(f"Cannot build {env_id!r}: {error}. Check env_kwargs.") from error


def _register(env_id: str) -> None:
    """The extras' packages register their ids on being imported."""
    if ":" in env_id or any(env_id in (spec.id, spec.name) for spec in gymnasium.registry.values()):
        return
    with suppress(ImportError), warnings.catch_warnings(action="ignore"):  # of a missing display
        import_module("shimmy" if env_id.startswith("dm_control/") else "gymnasium_robotics")


def _missing(env_id: str, error: Exception) -> str:
    for spec in gymnasium.registry.values():
        extra = _EXTRAS.get(str(spec.entry_point).partition(":")[0].rpartition(".")[0])
        if extra and env_id in (spec.id, spec.name):
            return f"It needs the {extra!r} extra. {how_to_install(extra)}"
    return f"Install what it needs: {error}"

"""From what a user passes as an env to a Gymnasium env."""

from collections.abc import Callable
from typing import Any, TypeAlias

import gymnasium

from softac.core.errors import SoftacError
from softac.core.user_code import load_function, names_a_file

Env: TypeAlias = gymnasium.Env[Any, Any]
EnvSource: TypeAlias = str | Env | Callable[[], Env]

_EXTRAS = {"gymnasium.envs.mujoco": "mujoco", "gymnasium.envs.box2d": "box2d"}


def make_env(source: EnvSource) -> Env:
    env: object = source
    if isinstance(source, str):
        env = load_function(source)() if names_a_file(source) else _from_id(source)
    elif not isinstance(source, gymnasium.Env) and callable(source):
        env = source()
    if isinstance(env, gymnasium.vector.VectorEnv) or not isinstance(env, gymnasium.Env):
        raise SoftacError(
            f"softac needs a single gymnasium.Env, but got {type(env).__name__}. Pass an id such "
            "as 'Pendulum-v1', an env, or a function that returns one."
        )
    return env


def _from_id(env_id: str) -> Env:
    try:
        if env_id.count(":") > 1 or env_id.startswith((":", ".")):
            raise gymnasium.error.Error("It is not a well-formed id.")
        # softac checks every step itself, and its refusals name the step.
        return gymnasium.make(env_id, disable_env_checker=True)
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        raise SoftacError(f"Cannot build {env_id!r}. {_missing(env_id, error)}") from error
    except gymnasium.error.Error as error:
        raise SoftacError(
            f"Unknown env {env_id!r}. {error} For an env of your own, pass 'module:Id-v0' "
            "or 'path/to/file.py:ClassOrFunction'."
        ) from error


def _missing(env_id: str, error: Exception) -> str:
    for spec in gymnasium.registry.values():
        extra = _EXTRAS.get(str(spec.entry_point).partition(":")[0].rpartition(".")[0])
        if extra and env_id in (spec.id, spec.name):
            return (
                f"It needs the {extra!r} extra, softac[{extra}]. In softac's folder, run: "
                f'pip install ".[{extra}]"'
            )
    return f"Install what it needs: {error}"

"""From what a user passes as an env to a Gymnasium env."""

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import gymnasium

from softac.core.errors import SoftacError, suggestion

Env: TypeAlias = gymnasium.Env[Any, Any]
EnvSource: TypeAlias = str | Env | Callable[[], Env]

_EXTRAS = {"gymnasium.envs.mujoco": "mujoco", "gymnasium.envs.box2d": "box2d"}


def make_env(source: EnvSource) -> Env:
    env: object = source
    if isinstance(source, str):
        file, _, name = source.rpartition(":")
        env = _from_file(Path(file), name)() if file.endswith(".py") else _from_id(source)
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


def _from_file(path: Path, name: str) -> Callable[[], object]:
    spec = importlib.util.spec_from_file_location(f"_softac_env_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise SoftacError(f"There is no file {path}. Check the path before the colon.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    folder = str(path.resolve().parent)
    if folder not in sys.path:
        sys.path.append(folder)  # for the file's own imports of its neighbours
    spec.loader.exec_module(module)
    maker: Callable[[], object] | None = getattr(module, name, None)
    if not callable(maker):
        raise SoftacError(
            f"{path} defines no class or function {name!r}.{suggestion(name, vars(module))}"
        )
    return maker

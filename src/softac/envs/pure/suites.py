"""Other libraries' JAX envs, as softac's. Their own autoreset loses the last observation."""

from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.functional_jax_env import FunctionalJaxEnv
from gymnasium.experimental.functional import FuncEnv
from gymnasium.spaces import Box
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from softac.core.errors import SoftacError, how_to_install, suggestion
from softac.envs.pure.env import JaxEnv
from softac.envs.wrappers import layers

BRAX_TIME_LIMIT = 1_000  # as in brax.envs.create
PRIVILEGED_KEY = "privileged_state"
# softac does their work. They are known by name, so that neither package need be imported.
_REPLACED = ("AutoResetWrapper", "BraxAutoResetWrapper", "EpisodeWrapper", "VmapWrapper")
_BATCHING = ("DomainRandomizationVmapWrapper", "BraxDomainRandomizationVmapWrapper", "EvalWrapper")


def is_pure(source: object) -> bool:
    """Whether it is a built env that has no `reset` and `step` of Gymnasium's kind."""
    return isinstance(source, JaxEnv | FuncEnv) or _has_brax_api(source)


def as_jax_env(env: Any) -> JaxEnv:
    """Of an env that `is_pure`."""
    if isinstance(env, JaxEnv):
        return env
    return _from_functional(env, env, None) if isinstance(env, FuncEnv) else _from_brax(env)


def unveiled(env: gymnasium.Env[Any, Any]) -> JaxEnv | None:
    """The functions behind a Gymnasium env, if it does nothing else but keep a time limit."""
    *wrappers, core = layers(env)
    plain = all(type(each) in (OrderEnforcing, PassiveEnvChecker, TimeLimit) for each in wrappers)
    unchanged = all(
        getattr(type(core), name, None) is getattr(FunctionalJaxEnv, name)
        for name in ("reset", "step")
    )
    if plain and unchanged and core.render_mode is None:
        limits = [each._max_episode_steps for each in wrappers if isinstance(each, TimeLimit)]
        with suppress(SoftacError):  # what cannot be compiled is still a Gymnasium env
            return _from_functional(core.func_env, core, min(limits, default=None))
    return None


def from_id(env_id: str, kwargs: dict[str, Any]) -> JaxEnv | None:
    """None unless the id starts with `brax/` or `playground/`."""
    suite, _, name = env_id.partition("/")
    if suite not in ("brax", "playground"):
        return None
    try:
        if suite == "brax":
            brax, options = _library("brax.envs", suite), dict(kwargs)
            _require_known(env_id, list(brax._envs))
            limit = options.pop("episode_length", BRAX_TIME_LIMIT)
            return _from_brax(brax.get_environment(name, **options), limit)
        registry = _library("mujoco_playground", suite).registry
        _require_known(env_id, registry.ALL_ENVS)
        # Its own default, Warp, is made for NVIDIA's GPUs. JAX runs anywhere.
        return _from_brax(registry.load(name, config_overrides={"impl": "jax", **kwargs}))
    except (KeyError, TypeError, ValueError) as error:
        if not kwargs:
            raise
        raise SoftacError(f"Cannot build {env_id!r}: {error}. Check env_kwargs.") from error


def _library(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise SoftacError(f"This env needs the {extra!r} extra. {how_to_install(extra)}") from error


def _require_known(env_id: str, names: list[str]) -> None:
    suite = env_id.partition("/")[0]
    known = [f"{suite}/{name}" for name in names]
    if env_id not in known:
        raise SoftacError(f"Unknown env {env_id!r}.{suggestion(env_id, known)}")


def _has_brax_api(source: object) -> bool:
    is_built = not isinstance(source, type | gymnasium.Env | gymnasium.vector.VectorEnv)
    return is_built and all(hasattr(source, name) for name in ("reset", "step", "action_size"))


def _from_functional(functions: Any, spaces: Any, time_limit: int | None) -> JaxEnv:
    def reset(key: Any) -> tuple[Any, ...]:
        state = functions.initial(key)
        return state, functions.observation(state, key)

    def step(state: Any, action: Any, key: Any) -> tuple[Any, ...]:
        after = functions.transition(state, action, key)
        reward = functions.reward(state, action, after, key)
        return after, functions.observation(after, key), reward, functions.terminal(after, key)

    return JaxEnv(reset, step, spaces.action_space, spaces.observation_space, time_limit=time_limit)


def _from_brax(wrapped: Any, time_limit: int = BRAX_TIME_LIMIT) -> JaxEnv:
    """Brax's or Playground's, whose `done` is a termination once their wrappers are off."""
    time_limit = getattr(getattr(wrapped, "_config", None), "episode_length", time_limit)
    env = wrapped
    while type(env).__name__ in _REPLACED and vars(env).get("action_repeat", 1) == 1:
        time_limit, env = vars(env).get("episode_length", time_limit), env.env
    layer = env
    while layer is not None:
        if (name := type(layer).__name__) in (*_REPLACED, *_BATCHING):
            raise SoftacError(
                f"softac cannot take this env's {name}: it batches and restarts envs itself. Pass "
                "the env without it. To hold actions, set action_repeat."
            )
        layer = vars(layer).get("env")

    def reset(key: Any) -> tuple[Any, ...]:
        state = env.reset(key)
        return state, state.obs

    def step(state: Any, action: Any, _: Any) -> tuple[Any, ...]:
        state = env.step(state, action)
        return state, state.obs, state.reward, state.done

    made = JaxEnv(reset, step, Box(-1, 1, (int(env.action_size),)), time_limit=time_limit)
    if PRIVILEGED_KEY in getattr(made.observation_space, "spaces", ()):
        made.critic_only = (PRIVILEGED_KEY,)
    return made

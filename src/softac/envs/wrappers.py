"""What softac must learn from an env's wrappers and attributes."""

from collections.abc import Iterator
from typing import Any

from softac.core.errors import SoftacError
from softac.core.goals import ACHIEVED_KEY, DESIRED_KEY, Goals
from softac.core.observations import Observations


def layers(env: Any) -> Iterator[Any]:
    """The env's wrappers from the outside in, and then the env itself."""
    yield env
    if hasattr(env, "env") and env.unwrapped is not env:
        yield from layers(env.env)


def declared_time_limit(env: Any) -> int | None:
    limit = getattr(env.spec, "max_episode_steps", None)
    return limit if isinstance(limit, int) and limit > 0 else None


def refuse_normalisers(env: Any) -> None:
    """Their statistics drift, and would not be saved with the policy."""
    for layer in layers(env):
        held = [type(value).__name__ for value in getattr(layer, "__dict__", {}).values()]
        running = any(name.startswith("RunningMean") for name in held)
        if running and getattr(layer, "update_running_mean", True):
            raise SoftacError(
                f"{type(layer).__name__} keeps running statistics, which a saved policy would "
                "lack. Remove it: softac scales observations and rewards itself "
                "(normalize_observations, normalize_rewards), and saves what it measured."
            )


def find_goals(env: Any, space: Observations) -> Goals | None:
    """None unless the env follows Gymnasium-Robotics' convention."""
    leaves = {leaf.keys: leaf for leaf in space.leaves if leaf.kind in ("numbers", "options")}
    achieved, desired = leaves.get((ACHIEVED_KEY,)), leaves.get((DESIRED_KEY,))
    reward, terminated = (
        next((getattr(layer, name) for layer in layers(env) if hasattr(layer, name)), None)
        for name in ("compute_reward", "compute_terminated")
    )
    if not (achieved and desired and reward):
        return None
    alike = all(getattr(achieved, a) == getattr(desired, a) for a in ("shape", "low", "high"))
    return Goals(achieved, desired, reward, terminated) if alike else None

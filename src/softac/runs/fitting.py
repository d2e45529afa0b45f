"""Fits a config to an env and a machine, so that the saved one says what was really used."""

from collections.abc import Iterable
from dataclasses import replace

from softac.core.config import Config
from softac.core.errors import SoftacError
from softac.replay.ring import row_bytes
from softac.runs.environments import Environments
from softac.runs.hardware import best_precision
from softac.runs.warmup import warmup_for

USUAL_ROWS, USUAL_BYTES = 1_000_000, 4 * 10**9
MOST_CHUNK_BYTES = 64 * 10**6


def fit_config(config: Config, envs: Environments) -> Config:
    if config.precision == "auto":
        config = replace(config, precision=best_precision())
    config = replace(config, num_envs=envs.training.fleet.lanes if envs.training else 1)
    if envs.training and envs.training.time_limit is not None:
        config = replace(config, warmup_steps=warmup_for(config, envs.training.time_limit))
    size = row_bytes(envs.interface)
    least = config.num_envs * (config.history + 2)
    if config.buffer_size == "auto":
        config = replace(config, buffer_size=max(min(USUAL_ROWS, USUAL_BYTES // size), least))
    elif config.buffer_size < least:
        raise SoftacError(
            f"buffer_size={config.buffer_size} is too small: with num_envs={config.num_envs} and "
            f"history={config.history}, it must be at least {least}."
        )
    batch_bytes = 2 * config.history * config.batch_size * size
    chunk_size = min(config.chunk_size, max(MOST_CHUNK_BYTES // batch_bytes, 1))
    return replace(config, chunk_size=chunk_size)


def refuse_unfit(config: Config, changed: Iterable[str], envs: Environments) -> None:
    """Refuse any of the `changed` settings for which this env leaves nothing to do."""
    actions, usual = envs.interface.actions, Config()
    gaussian = ("components", "std_form", "log_std_min", "log_std_max", "entropy_per_action")
    needs = {
        "continuous actions": (actions.box.size, gaussian),
        "discrete actions": (actions.choices.total, ("discrete_entropy",)),
        "images": (envs.interface.observations.images, ("image_features", "image_shift")),
        "an env that softac steps": (
            envs.training,
            ("env_kwargs", "num_envs", "env_workers", "target_return"),
        ),
        "achieved_goal and desired_goal in the observation, and the env's compute_reward": (
            envs.goals or config.hindsight == 0,
            ("hindsight",),
        ),
    }
    for what, (present, names) in needs.items():
        for name in changed:
            if name in names and not present and getattr(config, name) != getattr(usual, name):
                raise SoftacError(f"{name} has no effect without {what}. Leave it out.")

"""Fits a config to an env and a machine, so that the saved one says what was really used."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

from softac.core.allowance import replay_allowance
from softac.core.config import Config
from softac.core.discount import gamma_for, gamma_rises
from softac.core.errors import SoftacError
from softac.core.interface import Interface
from softac.replay.ring import row_bytes
from softac.runs.environments import Environments
from softac.runs.hardware import best_precision, device_exists, find_device, replay_room
from softac.runs.warmup import warmup_for

USUAL_ROWS, USUAL_BYTES = 1_000_000, 4 * 10**9
MOST_CHUNK_BYTES = 64 * 10**6
GPU_WORK, GPU_LANES = 3 * 10**6, 32  # multiply-adds in a pass through the critics; compiled envs


def fit_config(config: Config, envs: Environments) -> Config:
    config = replace(config, num_envs=envs.training.fleet.lanes if envs.training else 1)
    needs_python = config.realtime or config.warmup_policy or envs.interface.observations.mask
    if envs.jax_env and needs_python:
        config = replace(config, compile_loop=False)
    compiled = envs.jax_env is not None and config.compile_loop
    if config.device == "auto":
        wanted = _suits_a_gpu(config, envs.interface, compiled) or not device_exists("cpu")
        config = replace(config, device="gpu" if wanted and device_exists("gpu") else "cpu")
    device = find_device(config.device)
    if config.precision == "auto":
        config = replace(config, precision=best_precision(config.device))
    if envs.time_limit is not None:
        config = replace(config, warmup_steps=warmup_for(config, envs.time_limit))
        if not gamma_rises(config, envs.time_limit):
            config = replace(config, gamma=gamma_for(config))
    size = row_bytes(envs.interface)
    least = config.num_envs * (config.history + 2)
    room = replay_room(device) if compiled else sys.maxsize
    if config.buffer_size == "auto":
        fitting = min(USUAL_BYTES, replay_allowance(), room) // size
        config = replace(config, buffer_size=max(min(USUAL_ROWS, fitting), least))
    elif config.buffer_size < least:
        raise SoftacError(
            f"buffer_size={config.buffer_size} is too small: with num_envs={config.num_envs} and "
            f"history={config.history}, it must be at least {least}."
        )
    if compiled:
        _require_room(int(config.buffer_size), size, config.device, room)
    batch_bytes = 2 * config.history * config.batch_size * size
    chunk_size = min(config.chunk_size, max(MOST_CHUNK_BYTES // batch_bytes, 1))
    return replace(config, chunk_size=chunk_size)


def _suits_a_gpu(config: Config, interface: Interface, compiled: bool) -> bool:
    """A GPU takes as long to start a small operation as a CPU takes to finish it."""
    space = interface.observations
    widths = (space.inputs + interface.actions.inputs, *config.critic_layers)
    work = config.batch_size * config.num_critics * sum(a * b for a, b in pairwise(widths))
    if compiled and config.num_envs < GPU_LANES:  # each env step is many small operations
        return work >= GPU_LANES * GPU_WORK
    return compiled or bool(space.images) or work >= GPU_WORK


def _require_room(rows: int, size: int, name: str, room: int) -> None:
    if rows * size > room:
        raise SoftacError(
            f"A replay of {rows:,} rows needs {rows * size / 1e9:,.1f} GB on the device {name!r}, "
            f"which has room for {room / 1e9:,.1f} GB. Lower buffer_size: each GB holds "
            f"{10**9 // size:,} rows. Or keep the replay off the device with compile_loop=False."
        )


def refuse_unfit(config: Config, changed: Iterable[str], envs: Environments) -> None:
    """Refuse any of the `changed` settings for which this env leaves nothing to do."""
    actions, usual = envs.interface.actions, Config()
    gaussian = ("components", "std_form", "log_std_min", "log_std_max", "entropy_per_action")
    needs = {
        "continuous actions": (actions.box.size, gaussian),
        "discrete actions": (actions.choices.total, ("discrete_entropy",)),
        "images": (envs.interface.observations.images, ("image_features", "image_shift")),
        "a JAX env": (envs.jax_env, ("compile_loop",)),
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

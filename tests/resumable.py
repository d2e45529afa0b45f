"""Runs to be split in two. As a program, it goes on with those saved in a folder."""

import hashlib
import sys
import warnings
from pathlib import Path

import gymnasium
import jax
import numpy as np
from pure import walk
from tiny import Bits, Masked, Sampler, recorded, small_agent

import softac
from softac.core.presets import PRESETS
from softac.runs.hardware import device_exists

FIRST, SECOND = 67, 70  # so that the split falls within an episode, and within a chunk
TINY = {
    "actor_layers": (8, 8),
    "critic_layers": (8, 8),
    "batch_size": 16,
    "chunk_size": 12,
    "warmup_steps": 20,
    "buffer_size": 60,
    "device": "gpu" if device_exists("gpu") else "cpu",
}
SHORT = {"env_kwargs": {"max_episode_steps": 25}}


def pictures():
    return Sampler(gymnasium.spaces.Box(0, 255, (20, 20, 1), np.uint8), reward=lambda _, a: a[0])


RUNS = {name: ("Pendulum-v1", {"preset": name, **SHORT}) for name in PRESETS} | {
    "parallel": (walk, {"preset": "parallel", "num_envs": 2, "updates_per_step": 0.5}),
    "drq": (pictures, {"preset": "drq", "history": 2}),
    "vector": (
        "Pendulum-v1",
        {"num_envs": 3, "action_repeat": 2, "sampling": "prioritized", **SHORT},
    ),
    "workers": (Masked, {"num_envs": 2, "env_workers": True, "history": 2}),
    "goals": (Bits, {"num_envs": 2}),
    "demonstrations": ("Hopper-v5", {}),
}


def start(name):
    env, settings = RUNS[name]
    agent = small_agent(env, **TINY | settings)
    if name == "demonstrations":
        agent.add_demonstrations(recorded(gymnasium.make(env), 50))
    return agent


def digest(agent):
    """Of the learner's every weight, moment and counter, and of every row of the replay."""
    ring = agent._run.replay.ring
    held = ring.rows.row_of_step[np.arange(ring.oldest, ring.steps) % ring.capacity]
    arrays = [*jax.tree.leaves(agent._pipeline.state), *(c[held] for c in ring.rows.columns[:-1])]
    content = b"".join(np.asarray(array).tobytes() for array in arrays)
    return f"{agent.steps}-{agent.updates}-{hashlib.sha256(content).hexdigest()}"


if __name__ == "__main__":
    warnings.filterwarnings("error", "The resume is approximate")
    if device_exists("gpu"):  # where two compilations may choose different kernels
        jax.config.update("jax_enable_compilation_cache", False)
    for folder in sorted(Path(sys.argv[1]).iterdir()):
        with softac.SAC.load(folder, RUNS[folder.name][0]) as agent:
            print(folder.name, digest(agent.learn(SECOND)))

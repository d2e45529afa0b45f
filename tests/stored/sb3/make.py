"""Trains tiny models with the real Stable-Baselines3, and records what they do.

    python make.py FOLDER [OBSERVATIONS]

It needs stable-baselines3 and sb3-contrib.
"""

import json
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import torch
from plants import Plant
from sb3_contrib import TQC
from stable_baselines3 import SAC, TD3, HerReplayBuffer
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from torch import nn


class Doubling(FlattenExtractor):
    """It has no weights, so only its name gives it away."""

    def forward(self, observations):
        return 2 * super().forward(observations)


def case(algorithm=SAC, env=None, normaliser=None, settings=None, pi=(8, 6), qf=4, **policy):
    policy["net_arch"] = {"pi": list(pi), "qf": [qf]}
    return algorithm, env or {}, normaliser, {"policy_kwargs": policy, **(settings or {})}


GSDE, SPEED = {"use_sde": True}, {"norm_obs_keys": ["speed"]}
CASES = {
    "sac": case(),
    "tqc": case(TQC, {"kind": "doubles"}, pi=(7, 5, 6), activation_fn=nn.Tanh, n_quantiles=3),
    "linear": case(env={"low": [-1, 0.5, 0], "high": [1, 0.75, 3]}, pi=()),
    "options": case(env={"kind": "options"}, activation_fn=nn.SiLU),
    "gsde": case(settings=GSDE, log_std_init=-1),
    "gsde_clipped": case(TQC, settings=GSDE, clip_mean=0.4, activation_fn=nn.ELU, n_quantiles=3),
    "gsde_expln": case(settings=GSDE, clip_mean=0.0, use_expln=True, log_std_init=0.3),
    "parts": case(env={"kind": "parts"}, activation_fn=nn.LeakyReLU),
    "her": case(env={"kind": "goals"}, settings={"replay_buffer_class": HerReplayBuffer}),
    "normalised": case(normaliser={}),
    "normalised_doubles": case(
        env={"kind": "doubles"}, normaliser={"clip_obs": 1.5, "epsilon": 0.1}
    ),
    "normalised_parts": case(env={"kind": "parts"}, normaliser=SPEED),
    "normalised_gsde": case(env={"kind": "parts"}, normaliser=SPEED, settings=GSDE, pi=()),
    "normalised_rewards": case(normaliser={"norm_obs": False}),
    "wide_critic": case(qf=24),
    "wide_critic_normalised": case(qf=24, normaliser={}),
    "td3": case(TD3),
    "gelu": case(activation_fn=nn.GELU),
    "extractor": case(features_extractor_class=Doubling),
}


def make(folder, name, count):
    algorithm, env_kwargs, normaliser, settings = CASES[name]
    env = DummyVecEnv([lambda: Plant(**env_kwargs)])
    env = env if normaliser is None else VecNormalize(env, **normaliser)
    keys = list(getattr(env.observation_space, "spaces", []))
    policy = "MultiInputPolicy" if keys else "MlpPolicy"
    small = {"buffer_size": 200, "batch_size": 16, "learning_starts": 40, "learning_rate": 3e-3}
    model = algorithm(policy, env, seed=0, **small, **settings).learn(150)
    model.save(folder / f"{name}.zip")
    if normaliser is not None:  # in a folder apart, where the import does not look
        env.save(folder / "statistics" / f"{name}.pkl")

    draws = [env.observation_space.sample() for _ in range(count)]
    raw = {key: np.array([draw[key] for draw in draws]) for key in keys} or np.array(draws)
    seen = raw if normaliser is None else env.normalize_obs(raw)
    record = {f"observation.{key}": raw[key] for key in keys} or {"observation": raw}
    record["action"] = model.predict(seen, deterministic=True)[0]
    if algorithm is not TD3:  # `predict` has just set the distribution
        record["std"] = model.actor.action_dist.distribution.stddev.numpy()
        np.savez_compressed(folder / f"{name}.npz", env_kwargs=json.dumps(env_kwargs), **record)


def strip(path):
    """Drop what no test reads, and blank the pickles that may hold local paths."""
    with zipfile.ZipFile(path) as archive:
        kept = ("data", "policy.pth", "_stable_baselines3_version")
        if path.stem.startswith("wide_critic"):
            kept += ("critic.optimizer.pth",)
        members = {name: archive.read(name) for name in kept}
    data = json.loads(members["data"])
    for name, value in data.items():
        if isinstance(value, dict) and ":serialized:" in value and not name.endswith("_obs"):
            value[":serialized:"] = ""
            value.pop("__doc__", None)
    members["data"] = re.sub(r" at 0x\w+", "", json.dumps(data))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


if __name__ == "__main__":
    torch.set_num_threads(1)
    folder = Path(sys.argv[1])
    (folder / "statistics").mkdir(parents=True, exist_ok=True)
    for name in CASES:
        make(folder, name, int(sys.argv[2]) if sys.argv[2:] else 32)
        if folder.resolve() == Path(__file__).resolve().parent:
            strip(folder / f"{name}.zip")

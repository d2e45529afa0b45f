"""One library's run toward a good policy, in the process that `time_to_return.py` gives it."""

import json
import sys
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import gymnasium

EPISODES, FIRST_SEED = 10, 2**31
PACE_SECONDS, STRIDE = 8, 100


class Task(NamedTuple):
    goal: float
    every: int = 10_000  # steps between evaluations
    warmup: int = 5_000  # for the peers


TASKS = {
    "HalfCheetah-v4": Task(10_000),
    "Hopper-v4": Task(3_000),
    "Walker2d-v4": Task(4_000),
    "Ant-v4": Task(5_000),
    "Humanoid-v4": Task(5_000),
    "Pendulum-v1": Task(-200, every=500, warmup=100),
    "MountainCarContinuous-v0": Task(90),
    "LunarLanderContinuous-v3": Task(250),
    "BipedalWalker-v3": Task(300),
    "dm_control/cheetah-run-v0": Task(750),
    "dm_control/walker-run-v0": Task(700),
}


def softac_racer(task, seed, **settings):
    import softac

    agent = softac.SAC(task, seed=seed, **settings)
    return lambda total: agent.learn_until(total).steps, lambda: agent.policy.act


def baselines_racer(model):
    def learn_until(total):
        return model.learn(total - model.num_timesteps, reset_num_timesteps=False).num_timesteps

    return learn_until, lambda: lambda seen: model.predict(seen, deterministic=True)[0]


def off_policy(algorithm, task, seed, policy="MlpPolicy", **settings):
    settings |= {"learning_starts": TASKS[task].warmup, "seed": seed, "device": "cpu"}
    return baselines_racer(algorithm(policy, gymnasium.make(task), **settings))


def sbx_racer(task, seed, algorithm="SAC", **settings):
    import sbx

    return off_policy(getattr(sbx, algorithm), task, seed, **settings)


def sb3_racer(task, seed):
    import stable_baselines3

    return off_policy(stable_baselines3.SAC, task, seed)


def ppo_racer(task, seed):
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    torch.set_num_threads(1)  # its networks are too small for more
    env = VecNormalize(DummyVecEnv([partial(gymnasium.make, task)]))
    learn_until, policy = baselines_racer(PPO("MlpPolicy", env, seed=seed, device="cpu"))
    return learn_until, lambda: lambda seen: policy()(env.normalize_obs(seen))


SIMBA = {"policy": "SimbaPolicy", "policy_kwargs": {"net_arch": {"pi": [128], "qf": [256, 256]}}}
RACERS = {
    "softac": softac_racer,
    "sbx-sac": sbx_racer,
    "sbx-crossq": partial(sbx_racer, algorithm="CrossQ"),
    "sbx-simba": partial(sbx_racer, **SIMBA),
    "sb3-sac": sb3_racer,
    "sb3-ppo": ppo_racer,
}


def evaluate(task, act):
    env, total = gymnasium.make(task), 0.0
    for episode in range(EPISODES):
        (observation, _), over = env.reset(seed=FIRST_SEED + episode), False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            total, over = total + float(reward), terminated or truncated
    return total / EPISODES


def race(racer, task, seed, stops, started, settings=None, also=()):
    """(steps, seconds, return) at each stop up to the goal, and at those of `also` after it.

    Evaluating is off the clock.
    """
    learn_until, policy = RACERS[racer](task, seed, **settings or {})
    reached = False
    for stop in stops:
        if reached and stop not in also:
            continue
        steps = learn_until(stop)
        paused = time.time()
        score = evaluate(task, policy())
        yield steps, round(paused - started, 2), round(score, 1)
        started += time.time() - paused
        reached = reached or score >= TASKS[task].goal


def pace(racer, task, seed, started):
    """(steps, seconds) once it has compiled, and again a little later."""
    learn_until, _ = RACERS[racer](task, seed)
    steps, since = learn_until(TASKS[task].warmup + STRIDE), time.time()
    yield steps, since - started
    while time.time() - since < PACE_SECONDS:
        steps = learn_until(steps + STRIDE)
    yield steps, time.time() - started


if __name__ == "__main__":
    out, measurement, job = sys.argv[1:]
    points = {"race": race, "pace": pace}[measurement](**json.loads(job))
    Path(out).write_text(json.dumps(list(points)))

"""What the default settings learn in each kind of env: `environments.py [TASK ...]`."""

import argparse
import time
from functools import partial

import tasks

import softac
from softac.runs.evaluation import FIRST_SEED

EPISODES = 50


def mean_return(agent):
    return agent.evaluate(EPISODES).mean


def success_rate(agent):
    return agent.evaluate(100).success_rate


def chase_optimum():
    env, total = tasks.Chase(), 0.0
    for episode in range(EPISODES):
        env.reset(seed=FIRST_SEED + episode)
        total += sum(env.step(env.best_action())[1] for _ in range(25))
    return total / EPISODES


def with_demonstrations(seed):
    return softac.SAC(tasks.Docking, seed=seed).add_demonstrations(tasks.docking_demonstrations())


def agent_for(env, **settings):
    return partial(softac.SAC, env, **settings)


TASKS = {
    "cartpole": (agent_for("CartPole-v1"), 30_000, mean_return),
    "lunarlander": (agent_for("LunarLander-v3"), 100_000, mean_return),
    "fetchreach": (agent_for("FetchReach-v4"), 20_000, success_rate),
    "dials": (agent_for(tasks.Dials), 10_000, mean_return),
    "blind": (agent_for(tasks.blind_pendulum), 10_000, mean_return),
    "blind-history": (agent_for(tasks.blind_pendulum, history=3), 10_000, mean_return),
    "pixels": (agent_for(tasks.Chase), 20_000, mean_return),
    "sparse": (agent_for(tasks.Docking), 20_000, mean_return),
    "sparse-demonstrations": (with_demonstrations, 20_000, mean_return),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=TASKS, help=", ".join(TASKS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    for name in arguments.tasks:
        make, steps, score = TASKS[name]
        for seed in arguments.seeds:
            started = time.monotonic()
            with make(seed=seed) as agent:
                result = f"{score(agent.learn(steps)):.4g}"
            best = f" (optimum {chase_optimum():.4g})" if name == "pixels" else ""
            seconds = time.monotonic() - started
            print(
                f"{name}, seed {seed}, {steps:,} steps: {result}{best} in {seconds:.0f} s",
                flush=True,
            )

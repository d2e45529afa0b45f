"""For each preset as it ships: the steps that it needs on Pendulum, or what a step costs."""

import argparse
import math

from contenders import WARMUP, softac_agent, steps_per_second

import softac
from softac.core.presets import PRESETS

GOAL, MOST_STEPS, EVERY, EPISODES = -200, 15_000, 500, 100
FOR_ONE_ENV = [name for name, config in PRESETS.items() if config.num_envs == 1]


def pendulum(preset, options):
    """The first evaluation above the goal."""
    agent = softac.SAC("Pendulum-v1", preset=preset, seed=options.seed, warmup_steps=WARMUP)
    agent.learn(WARMUP)
    while agent.steps < MOST_STEPS:
        mean = agent.learn(EVERY).evaluate(EPISODES).mean
        if mean > GOAL:
            return f"{agent.steps:,} steps (return {mean:.0f})"
    return f"not within {MOST_STEPS:,} steps (return {mean:.0f})"


def cost(preset, options):
    config = PRESETS[preset]
    stride = math.ceil(4 * config.chunk_size / config.updates_per_step)
    learn = softac_agent(options.env, preset=preset)
    return f"{steps_per_second(learn, stride, seconds=10):.3g} steps per second"


def main():
    measures = {"pendulum": pendulum, "cost": cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=FOR_ONE_ENV)
    parser.add_argument("--seed", type=int, default=0, help="for pendulum")
    parser.add_argument("--env", default="HalfCheetah-v5", help="for cost")
    options = parser.parse_args()
    for preset in options.presets:
        print(f"{preset}: {measures[options.measure](preset, options)}", flush=True)


if __name__ == "__main__":
    main()

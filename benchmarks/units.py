"""`default` on Pendulum after 6,000 steps, in ordinary and in absurd units."""

import statistics

import gymnasium
import numpy as np

import softac

SEEDS, STEPS, EPISODES = range(5), 6_000, 100


def pendulum(feature_units, reward_unit):
    env = gymnasium.make("Pendulum-v1")
    space = gymnasium.spaces.Box(-np.inf, np.inf, (3,), float)
    env = gymnasium.wrappers.TransformObservation(env, lambda x: x * np.array(feature_units), space)
    return gymnasium.wrappers.TransformReward(env, lambda reward: reward * reward_unit)


def main():
    print("| Features times | Rewards times | Mean return | By seed |\n|---|---|---|---|")
    for features, reward in [((1, 1, 1), 1), ((1e6, 1, 1e-4), 1e6), ((1e6, 1, 1e-4), 1e-3)]:
        agents = (softac.SAC(pendulum(features, reward), seed=seed) for seed in SEEDS)
        means = [agent.learn(STEPS).evaluate(EPISODES).mean / reward for agent in agents]
        by_seed = "; ".join(f"{mean:.0f}" for mean in means)
        units = ", ".join(f"{unit:g}" for unit in features)
        print(f"| {units} | {reward:g} | {statistics.fmean(means):.0f} | {by_seed} |", flush=True)


if __name__ == "__main__":
    main()

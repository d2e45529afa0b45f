"""Evaluation returns at the end of training, by env and seed."""

import argparse
import json
import statistics

import softac


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="+")
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--episodes", type=int, default=10)
    parser.add_argument("--settings", type=json.loads, default={}, help='{"preset": "classic"}')
    options = parser.parse_args()

    print("| Env | Steps | Mean return | By seed |\n|---|---|---|---|")
    for env in options.envs:
        means = []
        for seed in options.seeds:
            with softac.SAC(env, seed=seed, **options.settings) as agent:
                means.append(agent.learn(options.steps).evaluate(options.episodes).mean)
        by_seed = "; ".join(f"{mean:,.0f}" for mean in means)
        mean = statistics.fmean(means)
        print(f"| {env} | {options.steps:,} | {mean:,.0f} | {by_seed} |", flush=True)


if __name__ == "__main__":
    main()

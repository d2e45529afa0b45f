"""The cost of a step in saved runs of different lengths, which take turns. They are not changed."""

import argparse
import statistics
import tempfile
import time
from contextlib import ExitStack

import softac


def step_seconds(agent, steps):
    started = time.perf_counter()
    agent.learn(steps)
    return (time.perf_counter() - started) / steps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", help="run folders")
    parser.add_argument("--steps", type=int, default=2_000, help="in each turn")
    parser.add_argument("--turns", type=int, default=12)
    options = parser.parse_args()

    with ExitStack() as stack:
        costs = {}
        for run in options.runs:
            folder = stack.enter_context(tempfile.TemporaryDirectory(dir="."))
            agent = stack.enter_context(softac.SAC.load(run, run_dir=folder, eval_every=0))
            costs[agent.learn(options.steps)] = []  # compiled, and saved whole once
        for _ in range(options.turns):
            for agent, seconds in costs.items():
                seconds.append(step_seconds(agent, options.steps))

        print("| Steps so far | ms a step | Times the first |\n|---|---|---|")
        medians = [statistics.median(seconds) for seconds in costs.values()]
        for agent, median in zip(costs, medians, strict=True):
            print(f"| {agent.steps:,} | {1e3 * median:.3f} | {median / medians[0]:.3f} |")


if __name__ == "__main__":
    main()

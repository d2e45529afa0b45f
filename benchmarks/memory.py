"""Resident memory as a run goes on: before any step, while the replay fills, and long after."""

import argparse

import psutil

import softac


def resident_megabytes():
    return psutil.Process().memory_info().rss / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="Humanoid-v5")
    parser.add_argument("--buffer-size", type=int, default=20_000)
    parser.add_argument("--fills", type=int, default=5)
    options = parser.parse_args()

    agent = softac.SAC(options.env, buffer_size=options.buffer_size)
    before = resident_megabytes()
    with softac.SAC(options.env, buffer_size=1_000_000):
        print(f"An agent with an empty replay of 1M rows: {resident_megabytes() - before:.0f} MB")
    for _ in range(options.fills):
        agent.learn(options.buffer_size)
        print(f"The process after {agent.steps:,} steps: {resident_megabytes():.0f} MB", flush=True)


if __name__ == "__main__":
    main()

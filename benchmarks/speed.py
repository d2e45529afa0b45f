"""Steps per second of softac and its peers, in one run on one machine."""

import argparse
import os
import platform
import re
import statistics
import subprocess
import sys
from importlib.metadata import version

import contenders
import cpuinfo

PACKAGES = ("softac", "jax", "stable-baselines3", "torch", "sbx-rl", "rltools", "mujoco")


def measure(race_name, name, options):
    """In a process of its own, since the libraries' thread pools do not mix."""
    arguments = [race_name, name, options.env, str(options.seconds)]
    command = [sys.executable, contenders.__file__, *arguments]
    environment = {**os.environ, "JAX_PLATFORMS": "cpu"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    found = re.search(r"^steps per second: (.+)$", done.stdout, re.MULTILINE)
    if not found:
        sys.exit(f"{name} failed; --skip leaves it out.\n{done.stderr[-2000:]}")
    print(f"{name}: {float(found[1]):,.1f}", file=sys.stderr, flush=True)
    return float(found[1])


def run_race(race_name, options):
    race = contenders.RACES[race_name]
    names = [n for n in race.others | race.peers if not any(word in n for word in options.skip)]
    if not race.peers.keys() & names:
        sys.exit(f"--skip leaves {race_name} no peer to compare with.")
    rates = {name: [] for name in names}
    for _ in range(options.rounds):  # in turn, so that a slow spell falls on all alike
        for name in names:
            rates[name].append(measure(race_name, name, options))

    medians = {name: statistics.median(measured) for name, measured in rates.items()}
    fastest = max(medians[name] for name in names if name in race.peers)
    for name, median in medians.items():
        spread = f"{min(rates[name]):.4g} to {max(rates[name]):.4g}"
        print(f"| {name} | {median:.4g} | {spread} | {median / fastest:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--races", nargs="+", choices=contenders.RACES, default=contenders.RACES)
    parser.add_argument("--env", default="HalfCheetah-v5")
    parser.add_argument("--seconds", type=float, default=5, help="for each measurement")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--skip", nargs="+", default=[], help="words in the names to leave out")
    options = parser.parse_args()

    versions = ", ".join(f"{package} {version(package)}" for package in PACKAGES)
    cpu = cpuinfo.get_cpu_info()
    print(f"{options.env} on {cpu['brand_raw']} (family {cpu.get('family')}), {cpu['count']} cores")
    print(f"Python {platform.python_version()}, {versions}\n")
    print("| | Steps per second | Range | Times the fastest peer |\n|---|---|---|---|", flush=True)
    for race_name in options.races:
        run_race(race_name, options)


if __name__ == "__main__":
    main()

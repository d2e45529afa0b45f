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


def measure(name, env_id, seconds):
    """In a process of its own, since the libraries' thread pools do not mix."""
    command = [sys.executable, contenders.__file__, name, env_id, str(seconds)]
    environment = {**os.environ, "JAX_PLATFORMS": "cpu"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    found = re.search(r"^steps per second: (.+)$", done.stdout, re.MULTILINE)
    if not found:
        sys.exit(f"{name} failed; --skip leaves it out.\n{done.stderr[-2000:]}")
    return float(found[1])


def report(rates):
    medians = {name: statistics.median(measured) for name, measured in rates.items()}
    fastest = max((name for name in medians if name in contenders.PEERS), key=medians.get)
    print(f"| | Steps per second | Range | Times the fastest peer ({fastest}) |\n|---|---|---|---|")
    for name, median in medians.items():
        spread = f"{min(rates[name]):,.0f} to {max(rates[name]):,.0f}"
        print(f"| {name} | {median:,.0f} | {spread} | {median / medians[fastest]:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="HalfCheetah-v5")
    parser.add_argument("--seconds", type=float, default=10, help="for each measurement")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--skip", nargs="*", default=[], help="words in the names to leave out")
    options = parser.parse_args()

    names = [n for n in contenders.CONTENDERS if not any(word in n for word in options.skip)]
    if not contenders.PEERS.keys() & names:
        parser.error("--skip leaves no peer to compare with")
    versions = ", ".join(f"{package} {version(package)}" for package in PACKAGES)
    cpu = cpuinfo.get_cpu_info()
    print(f"{options.env} on {cpu['brand_raw']} (family {cpu.get('family')}), {cpu['count']} cores")
    print(f"Python {platform.python_version()}, {versions}\n", flush=True)

    rates = {name: [] for name in names}
    for _ in range(options.rounds):  # in turn, so that a slow spell falls on all alike
        for name in names:
            rates[name].append(measure(name, options.env, options.seconds))
            print(f"{name}: {rates[name][-1]:,.0f}", file=sys.stderr, flush=True)
    report(rates)


if __name__ == "__main__":
    main()

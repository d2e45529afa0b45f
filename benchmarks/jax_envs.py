"""Seconds from process start to a return on a Playground task, beside Brax's SAC and rejax.

Each finished run is kept in --out, so the command can be stopped and given again. No library has
compiled code from an earlier run.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import time
import venv
from pathlib import Path

RACERS = Path(__file__).with_name("jax_racers.py")
# A peer whose pins conflict gets a virtual environment of its own. Brax comes with Playground.
PEERS = {
    "rejax": ["rejax>=0.1.3", "playground>=0.2", "gymnax==0.0.9"],  # whose step gives five values
}


def python_for(racer, options):
    if racer not in PEERS:
        return sys.executable
    folder = options.out / f"venv_{racer}"
    python, ready = folder / "bin/python", folder / "installed"
    if not ready.exists():
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PEERS[racer]], check=True)
        ready.touch()
    return python


def curve(racer, seed, options):
    path = options.out / f"{racer}_{options.task}_{seed}.json"
    if not path.exists():
        python = python_for(racer, options)
        job = {name: getattr(options, name) for name in ("task", "goal", "every", "most_seconds")}
        job |= {"seed": seed, "settings": options.settings.get(racer, {}), "started": time.time()}
        environment = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
        command = [python, RACERS, racer, path, json.dumps(job)]
        subprocess.run(command, check=True, env=environment, stdout=sys.stderr)
    return json.loads(path.read_text())


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="a folder for one machine's runs")
    parser.add_argument("--racers", nargs="+", default=["softac", "brax", "rejax"])
    parser.add_argument("--task", default="CartpoleSwingup")
    parser.add_argument("--goal", type=float, default=839, help="published SAC's")
    parser.add_argument("--every", type=int, default=20_480, help="steps between evaluations")
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 101, 102])
    parser.add_argument("--most-seconds", type=float, default=600)
    parser.add_argument("--settings", type=json.loads, default={}, help="JSON, by racer")
    options = parser.parse_args(arguments)
    options.out.mkdir(parents=True, exist_ok=True)

    ends = {racer: [] for racer in options.racers}
    for seed in options.seeds:  # in turns, so that a slow spell falls on all
        for racer in options.racers:
            ends[racer].append(curve(racer, seed, options)[-1])

    print("| | Steps, by seed | Seconds, by seed | Median | Times the first |\n" + "|---" * 5 + "|")
    medians = []
    for racer, runs in ends.items():
        times = [seconds if score >= options.goal else math.inf for _, seconds, score in runs]
        medians.append(statistics.median(times))
        steps = "; ".join(f"{steps:,}" for steps, _, _ in runs)
        by_seed = "; ".join(f"{'not by ' * (score < options.goal)}{s:.0f}" for _, s, score in runs)
        ratio = medians[-1] / medians[0]
        print(f"| {racer} | {steps} | {by_seed} | {medians[-1]:.0f} | {ratio:.1f} |")


if __name__ == "__main__":
    main()

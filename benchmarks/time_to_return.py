"""Seconds from process start to a good policy, for softac and its peers.

Each finished run is kept in --out, so the command can be stopped and given again. A peer's steps
to the goal need be measured only once: after that, only its pace is timed.
"""

import argparse
import json
import math
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

import published
import racers
from racers import RACERS, TASKS


class Entrant(NamedTuple):
    steps: list  # to the goal, by seed; infinite where it was not reached
    seconds: float  # their median
    curves: list  # of (seconds, return), by seed
    measured: bool = True  # whether its steps were


def measure(measurement, folder, racer, task, seed, **job):
    """In a process of its own, unless the result is there already."""
    kind = "" if measurement == "race" else f"{measurement}_"
    path = folder / f"{kind}{racer}_{task.replace('/', '_')}_{seed}.json"
    if not path.exists():
        job = json.dumps({"racer": racer, "task": task, "seed": seed, "started": time.time()} | job)
        subprocess.run([sys.executable, racers.__file__, path, measurement, job], check=True)
    return json.loads(path.read_text())


def whole_run(folder, racer, task, seed, options, **job):
    stops = range(TASKS[task].every, options.most_steps + 1, TASKS[task].every)
    return measure("race", folder, racer, task, seed, stops=list(stops), **job)


def arrival(task, points):
    """Steps and seconds at the first evaluation that reaches the goal."""
    reached = ((steps, seconds) for steps, seconds, score in points if score >= TASKS[task].goal)
    return next(reached, (math.inf, math.inf))


def peer_entrant(peer, task, paces, options):
    """Its steps, at the pace that it has now."""

    def clock(steps):
        return median(
            until + (steps - late) * (until - since) / (late - early)
            for (early, since), (late, until) in paces
        )

    if peer not in options.estimate:
        runs = [whole_run(options.peer_curves, peer, task, s, options) for s in options.seeds]
        steps = [arrival(task, points)[0] for points in runs]
        curves = [[(clock(at), score) for at, _, score in points] for points in runs]
        return Entrant(steps, clock(median(steps)), curves)
    if not peer.endswith("-sac"):
        return Entrant([published.STEPS[0]], clock(published.STEPS[0]), [], measured=False)
    curve = list(zip(map(clock, published.STEPS), published.SAC[task], strict=True))
    steps = published.SAC_STEPS[task]
    return Entrant([steps], clock(steps), [curve], measured=False)


def entrants_of(task, options):
    runs, paces = [], {peer: [] for peer in options.peers}
    for seed in options.seeds:  # in turn, so that a slow spell falls on all alike
        job = {"settings": options.settings, "also": options.also}
        runs.append(whole_run(options.out, "softac", task, seed, options, **job))
        for peer in options.peers:
            paces[peer].append(measure("pace", options.out, peer, task, seed))
    steps, seconds = zip(*(arrival(task, points) for points in runs), strict=True)
    curves = [[(seconds, score) for _, seconds, score in points] for points in runs]
    peers = {peer: peer_entrant(peer, task, paces[peer], options) for peer in options.peers}
    return {"softac": Entrant(steps, median(seconds), curves)} | peers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="a folder for one machine's runs")
    parser.add_argument("--peer-curves", type=Path, default=Path(__file__).parent / "curves")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=published.TASKS)
    parser.add_argument("--peers", nargs="*", choices=list(RACERS)[1:], default=["sbx-sac"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 101, 102])
    parser.add_argument("--most-steps", type=int, default=1_000_000)
    parser.add_argument("--also", type=int, nargs="+", default=[], help="steps to go on to")
    parser.add_argument("--settings", type=json.loads, default={}, help="softac's, as JSON")
    parser.add_argument(
        "--estimate",
        nargs="+",
        default=[],
        help="peers that are only timed: a SAC is given its published steps, and any other 50,000",
    )
    parser.add_argument("--plot", type=Path, help="a file for return against seconds")
    options = parser.parse_args()
    for folder in (options.out, options.peer_curves):
        folder.mkdir(parents=True, exist_ok=True)

    print("| Task | | Steps, by seed | Seconds | Times softac's |\n" + "|---" * 5 + "|")
    races, ratios = {}, {peer: [] for peer in options.peers}
    for task in options.tasks:
        races[task] = entrants = entrants_of(task, options)
        for name, entrant in entrants.items():
            ratio = entrant.seconds / entrants["softac"].seconds
            ratios.get(name, []).append(ratio)
            steps = "; ".join(f"{steps:,}" for steps in entrant.steps)
            steps += "" if entrant.measured else ", estimated"
            print(
                f"| {task} | {name} | {steps} | {entrant.seconds:,.1f} | {ratio:.1f} |", flush=True
            )
    for peer, times in ratios.items():
        if all(times):
            print(f"\nAgainst {peer}, the geometric mean is {geometric_mean(times):.1f} times.")
    if options.plot:
        from figures import draw_races

        draw_races(races, options.plot)


if __name__ == "__main__":
    main()

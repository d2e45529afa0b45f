"""Seconds from process start to a good policy, for softac and its peers.

Each finished run is kept in --out, so the command can be stopped and given again. A peer's steps
to the goal need be measured only once: after that, only its pace is timed.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import time
from pathlib import Path

import racers
from racers import RACERS, TASKS

MUJOCO = [name for name, task in TASKS.items() if task.published_steps]
PACE_STEPS = 3_000


def curve(path, racer, task, seed, stops, **extras):
    if not path.exists():
        job = {"racer": racer, "task": task, "seed": seed, "stops": list(stops)}
        job |= {"settings": {}, "started": time.time(), **extras}
        subprocess.run([sys.executable, racers.__file__, path, json.dumps(job)], check=True)
    return json.loads(path.read_text())


def whole_run(folder, racer, task, seed, options, **extras):
    """Steps and seconds to the goal; both infinite if it was not reached."""
    stops = range(TASKS[task].every, options.most_steps + 1, TASKS[task].every)
    points = curve(curve_path(folder, racer, task, seed), racer, task, seed, stops, **extras)
    reached = ((steps, seconds) for steps, seconds, score in points if score >= TASKS[task].goal)
    return next(reached, (math.inf, math.inf))


def curve_path(folder, racer, task, seed):
    return folder / f"{racer}_{task.replace('/', '_')}_{seed}.json"


def peer_result(peer, task, options):
    """Its median steps, and what they take at the pace that it has now."""
    if options.published and peer == "sbx-sac" and TASKS[task].published_steps:
        steps = TASKS[task].published_steps
    else:
        runs = [whole_run(options.peer_curves, peer, task, s, options) for s in options.seeds]
        steps = statistics.median(steps for steps, _ in runs)
    first = TASKS[task].warmup + 500  # by when it has compiled
    path = options.out / f"pace_{peer}_{task}.json"
    (early, since, _), (late, until, _) = curve(path, peer, task, 0, [first, first + PACE_STEPS])
    return steps, until + (steps - late) * (until - since) / (late - early)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="a folder for one machine's runs")
    parser.add_argument("--peer-curves", type=Path, default=Path(__file__).parent / "curves")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=MUJOCO)
    parser.add_argument("--peers", nargs="*", choices=list(RACERS)[1:], default=["sbx-sac"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 101, 102])
    parser.add_argument("--most-steps", type=int, default=1_000_000)
    parser.add_argument("--also", type=int, nargs="+", default=[], help="steps to go on to")
    parser.add_argument("--settings", type=json.loads, default={}, help="softac's, as JSON")
    parser.add_argument(
        "--published", action="store_true", help="take plain SAC's published steps for SBX's"
    )
    options = parser.parse_args()
    for folder in (options.out, options.peer_curves):
        folder.mkdir(parents=True, exist_ok=True)

    print(
        "| Task | Steps, by seed | Seconds | Best peer | Its steps | Its seconds | Times sooner |"
    )
    print("|---" * 7 + "|")
    ratios = []
    for task in options.tasks:
        extras = {"settings": options.settings, "also": options.also}
        ours = [whole_run(options.out, "softac", task, s, options, **extras) for s in options.seeds]
        seconds = statistics.median(seconds for _, seconds in ours)
        by_seed = "; ".join(f"{steps:,}" for steps, _ in ours)
        if not options.peers:
            print(f"| {task} | {by_seed} | {seconds:.1f} | | | | |", flush=True)
            continue
        peers = {peer: peer_result(peer, task, options) for peer in options.peers}
        best, (its_steps, its_seconds) = min(peers.items(), key=lambda item: item[1][1])
        ratios.append(its_seconds / seconds)
        cells = task, by_seed, f"{seconds:.1f}", best, f"{its_steps:,}", f"{its_seconds:,.0f}"
        print(f"| {' | '.join(cells)} | {ratios[-1]:.1f} |", flush=True)
    if ratios:
        print(f"\nGeometric mean: {math.prod(ratios) ** (1 / len(ratios)):.1f} times sooner.")


if __name__ == "__main__":
    main()

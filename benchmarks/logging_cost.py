"""The share of training time that logging takes, and the time to plot many long runs.

Logging is all that happens at a row: metrics.csv, TensorBoard's events,
the policy files and the diagnoses. Evaluations and checkpoints are turned off.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import softac
from softac.experiments.plots import plot
from softac.runs.metrics import FILE, HEADER, TAGS, as_lines

ROW = 1_000  # steps


def timed(owner, method, seconds, name):
    original = getattr(owner, method)

    def wrapper(*arguments, **keywords):
        started = time.perf_counter()
        result = original(*arguments, **keywords)
        seconds[name] += time.perf_counter() - started
        return result

    setattr(owner, method, wrapper)


def logging_cost(env, rows, folder):
    agent = softac.SAC(env, run_dir=folder, eval_every=0, checkpoint_seconds=0)
    agent.learn(agent.config.warmup_steps + ROW)
    recorder, seconds = agent._run.recorder, Counter()
    timed(recorder, "_record", seconds, "row")
    timed(recorder.folder, "save_policy", seconds, "policy files")
    timed(recorder.folder, "log", seconds, "metrics and events")
    timed(recorder._doctor, "examine", seconds, "diagnoses")

    # The learner works meanwhile, so a stopwatch does not tell the whole cost. Hence
    # stretches with a row in their middle take turns with stretches that have none.
    after_step, marks, first = recorder.after_step, [], agent.steps + ROW // 2

    def take_turns(status):
        if status.steps >= first and (status.steps - first) % ROW == 0:
            marks.append(time.perf_counter())
            recorder.after_step = after_step if len(marks) % 2 else lambda: None
            recorder._recorded = status.steps

    agent.learn(2 * rows * ROW + ROW // 2, take_turns)
    stretches = np.diff(marks)
    logged, bare = stretches[0::2], stretches[1::2]
    extra = (logged - bare) / bare.mean()
    error = statistics.stdev(extra) / len(extra) ** 0.5
    own = seconds.pop("row")
    parts = ", ".join(f"{name} {1e3 * total / rows:.2f} ms" for name, total in seconds.items())
    print(f"{env}: {1e3 * bare.mean():.0f} ms for {ROW:,} steps. In each row: {parts}.")
    print(f"  By stopwatch: {own / logged.sum():.2%}")
    print(f"  With and without rows, in turns: {extra.mean():+.2%} (standard error {error:.2%})")


def plotting_time(folder, runs=100, rows=1_000):
    rng = np.random.default_rng(0)
    for run in range(runs):
        (folder / str(run)).mkdir()
        config = {"env": f"Env{run % 4}", "preset": "default", "tau": run % 5 / 100, "seed": run}
        (folder / str(run) / "config.json").write_text(json.dumps(config))
        table = [
            dict(zip(TAGS, cells, strict=True)) | {"steps": ROW * index}
            for index, cells in enumerate(rng.random((rows, len(TAGS))).tolist(), 1)
        ]
        (folder / str(run) / FILE).write_bytes(HEADER + as_lines(table))
    started, cpu = time.perf_counter(), time.process_time()
    plot(folder, folder / "plot.png")
    took, cpu = time.perf_counter() - started, time.process_time() - cpu
    print(f"Plotting {runs} runs of {rows * ROW:,} steps: {took:.1f} s ({cpu:.1f} s of CPU)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", nargs="+", default=["Pendulum-v1", "HalfCheetah-v5"])
    parser.add_argument("--rows", type=int, default=50)
    options = parser.parse_args()
    for env in options.envs:
        with tempfile.TemporaryDirectory(dir=".") as folder:  # /tmp may be no real disk
            logging_cost(env, options.rows, folder)
    with tempfile.TemporaryDirectory() as folder:
        plotting_time(Path(folder))


if __name__ == "__main__":
    main()

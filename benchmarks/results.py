"""Train the runs behind docs/results.md, one to a core, and draw its tables and plots.

A finished run's curve is added to benchmarks/results/, and is not trained again. Give the same
command after an interruption, and the runs under way go on from their checkpoints.
"""

import argparse
import json
import subprocess
from concurrent.futures import as_completed
from pathlib import Path

import cpuinfo
from results_page import write_pages
from studies import FRESH_SEEDS, STUDIES, TUNING_SEEDS, Result, add_result, read_results, seeds_of

from softac.experiments.jobs import Job
from softac.experiments.runner import Runner
from softac.runs.hardware import find_device
from softac.runs.metrics import FILE, read_rows

EVALUATIONS = 20


def curve_of(folder):
    rows = read_rows(folder / FILE, ("seconds", "eval_return"))
    evaluated = [row for row in rows if "eval_return" in row]
    return [(row["steps"], round(row["seconds"]), round(row["eval_return"])) for row in evaluated]


def processor_of(folder):
    device = json.loads((folder / "config.json").read_text())["device"]
    on_cpu = device == "cpu"
    return cpuinfo.get_cpu_info()["brand_raw"] if on_cpu else find_device(device).device_kind


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs/results"), help="for run folders")
    parser.add_argument("--studies", nargs="*", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--only", nargs="+", help="a task, a label, or one of each")
    parser.add_argument("--seeds", type=int, nargs="+", default=TUNING_SEEDS + FRESH_SEEDS)
    options = parser.parse_args()

    describe = ["git", "-C", Path(__file__).parent, "describe", "--always", "--dirty"]
    commit = subprocess.check_output(describe, text=True).strip()
    wanted = [
        (study, entry, seed)
        for seed in options.seeds  # so that a part of the work says something of every entry
        for study in options.studies
        if seed in seeds_of(study)
        for entry in STUDIES[study]
        if not options.only or set(options.only) <= {entry.label, entry.task}
        if not any(result[:3] == (entry.label, entry.task, seed) for result in read_results(study))
    ]
    with Runner(ray=None, workers=None, runs=max(len(wanted), 1)) as runner:
        pending = {}
        for study, entry, seed in wanted:
            settings = {"seed": seed, "eval_every": entry.steps // EVALUATIONS, **entry.settings}
            job = Job.of({"env": entry.task, "steps": entry.steps, **settings})
            folder = options.runs / study / entry.label / f"{entry.task}_{seed}"
            pending[runner.submit(job, folder)] = study, entry, seed, folder
        for future in as_completed(pending):
            (study, entry, seed, folder), outcome = pending[future], future.result()
            print(f"{entry.label} on {entry.task}, seed {seed}: {outcome}", flush=True)
            if outcome.error is None:
                found = processor_of(folder), curve_of(folder)
                add_result(study, Result(entry.label, entry.task, seed, commit, *found))
    write_pages()


if __name__ == "__main__":
    main()

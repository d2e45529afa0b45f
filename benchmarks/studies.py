"""What `results.py` trains, and where the curves are kept: a line of JSON for each run."""

import json
from pathlib import Path
from typing import NamedTuple

from published import TASKS

FOLDER = Path(__file__).parent / "results"
TUNING_SEEDS, FRESH_SEEDS = [0, 1, 2], [100, 101, 102]
REWARD_SCALES = [0.1, 1, 10, 100]
TEMPERATURES = {"fixed": 1.0, "learned": "auto"}
LATER_PRESETS = ["softlearning", "tqc", "redq", "droq", "crossq", "simba", "xqc", "flashsac"]
# As far as their runs got in the time that there was.
SHORTER = {"tqc": 95_000, "crossq": 90_000, "simba": 35_000, "xqc": 65_000, "flashsac": 75_000}
ABLATED_STEPS = {"HalfCheetah-v4": 50_000, "Walker2d-v4": 50_000, "Ant-v4": 100_000}
ABLATED_EVALUATION = {"eval_every": 10_000, "eval_episodes": 5, "policy_average": 0}
ABLATIONS = {
    "Nothing": {},
    "RMSNorm and unit-length weights": {
        "actor_norm": "none",
        "critic_norm": "none",
        "project_weights": "none",
    },
    "Unit-length weights alone": {"project_weights": "none"},
    "Standardised observations": {"normalize_observations": False},
    "The gain on actions": {"action_gain": 1},
    "The categorical critic": {"critic": "scalar"},
    "The faster target": {"tau": 0.005},
    "The higher learning rate": {"learning_rate": 3e-4, "learning_rate_decay": 1},
    "The cool start and higher entropy target": {
        "initial_temperature": 1,
        "entropy_per_action": -1,
    },
    "3-step returns": {"n_step": 1},
    "Favouring recent steps": {"sampling": "uniform"},
    "Held noise": {"exploration_noise": "white"},
}


class Entry(NamedTuple):
    label: str
    task: str
    steps: int
    settings: dict


class Result(NamedTuple):
    label: str
    task: str
    seed: int
    commit: str
    processor: str  # that made the updates
    curve: list  # steps, seconds and mean return, at each evaluation


def preset_entry(preset, task, steps, **settings):
    return Entry(preset, task, steps, {"preset": preset, **settings})


STUDIES = {
    "default": [preset_entry("default", task, 1_000_000) for task in TASKS],
    "classic": [preset_entry("classic", task, 1_000_000) for task in TASKS],
    "early": [preset_entry(name, TASKS[0], 300_000) for name in ("original", "spinningup")],
    "later": [
        preset_entry(name, TASKS[2], SHORTER.get(name, 100_000), eval_every=5_000)
        for name in LATER_PRESETS
    ],
    "reward_scale": [
        Entry(
            f"{kind} {scale}",
            TASKS[0],
            50_000,
            {"preset": "classic", "temperature": temperature, "reward_scale": scale},
        )
        for kind, temperature in TEMPERATURES.items()
        for scale in REWARD_SCALES
    ],
    "ablation": [
        Entry(part, task, steps, ABLATED_EVALUATION | settings)
        for part, settings in ABLATIONS.items()
        for task, steps in ABLATED_STEPS.items()
    ],
}


def seeds_of(study):
    """An ablation decides what the recipe keeps, so it is tuning."""
    return TUNING_SEEDS if study == "ablation" else FRESH_SEEDS


def read_results(study):
    path = FOLDER / f"{study}.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    return sorted(Result(**json.loads(line)) for line in lines)


def add_result(study, result):
    FOLDER.mkdir(exist_ok=True)
    with (FOLDER / f"{study}.jsonl").open("a") as file:
        print(json.dumps(result._asdict(), separators=(",", ":")), file=file)

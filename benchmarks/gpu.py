"""All that there is to measure on a GPU: the tests, steps per second by device, and a race."""

import argparse
import subprocess
import sys
from pathlib import Path

import jax_envs
from contenders import softac_agent, steps_per_second

CASES = {
    "classic": {"preset": "classic"},
    "default": {},
    "default, 32 wide": {"actor_layers": (32, 32), "critic_layers": (32, 32)},
}
RACE = ["--task", "CheetahRun", "--goal", "805", "--every", "102400", "--racers", "softac", "brax"]


def by_device(gpu):
    print(f"| HalfCheetah-v5, steps per second | cpu | {gpu} | auto |\n|---|---|---|---|")
    for name, settings in CASES.items():
        agents = (
            softac_agent("HalfCheetah-v5", device=d, **settings) for d in ("cpu", gpu, "auto")
        )
        rates = [f"{steps_per_second(learn, 640, seconds=5):,.0f}" for learn in agents]
        print(f"| {name} | {' | '.join(rates)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", required=True, help="a folder for one machine's runs")
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--skip", nargs="+", choices=["tests", "race"], default=[])
    options = parser.parse_args()
    tests = [sys.executable, "-m", "pytest", "-q", Path(__file__).parents[1] / "tests"]
    failed = "tests" not in options.skip and subprocess.run(tests, check=False).returncode
    if "race" not in options.skip:  # before this process claims the GPU's memory
        jax_envs.main(["--out", options.out, *RACE])
    by_device(options.device)
    sys.exit(failed)


if __name__ == "__main__":
    main()

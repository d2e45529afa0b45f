"""Four seeds on two cores, against the same four one after another on one core."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

SEEDS, TARGET = ["0", "1", "2", "3"], 0.6


def timed_sweep(cores, seeds, steps, env, folder):
    """The whole command, start-up included. It inherits this process's cores."""
    psutil.Process().cpu_affinity(cores)
    flags = ["--seeds", *seeds, "--steps", str(steps), "--run-dir", folder, "--no-progress"]
    started = time.perf_counter()
    command = [sys.executable, "-m", "softac", "sweep", env, *flags]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def policies(folder):
    return [(folder / f"seed_{seed}" / "latest.safetensors").read_bytes() for seed in SEEDS]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="Pendulum-v1")
    parser.add_argument("--steps", type=int, default=15_000)
    options = parser.parse_args()
    cores = psutil.Process().cpu_affinity()[:2]
    if len(cores) < 2:
        sys.exit("This needs two cores.")

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(Path(scratch, "compiled"))
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.2"
        warm, one, two = (Path(scratch, name) for name in ("warm", "one", "two"))
        # So that both find the compile cache filled.
        timed_sweep(cores[:1], SEEDS[:1], min(options.steps, 5_100), options.env, warm)
        in_turn = timed_sweep(cores[:1], SEEDS, options.steps, options.env, one)
        together = timed_sweep(cores, SEEDS, options.steps, options.env, two)
        same = policies(one) == policies(two)

    print(f"{options.env}, four seeds of {options.steps:,} steps")
    print(f"One core: {in_turn:.1f} s. Two cores: {together:.1f} s.")
    print(f"Ratio: {together / in_turn:.2f} (target: at most {TARGET}). Same policies: {same}.")


if __name__ == "__main__":
    main()

"""Gives each worker a core of its own. XLA's thread count, and so its rounding, follows that."""

import itertools
import os
import platform
import random
from contextlib import suppress

import filelock
import platformdirs
import psutil

from softac.core.allowance import allowed_cores

_CAN_PIN = hasattr(psutil.Process, "cpu_affinity")  # macOS cannot


def usable_cores() -> list[int]:
    return psutil.Process().cpu_affinity() if _CAN_PIN else list(range(os.cpu_count() or 1))


def pin_to_a_core() -> filelock.BaseFileLock | None:
    """Take the core that has the fewest workers, for as long as the result is kept.

    Workers of other sweeps count too, and Ray does not say which core is free: hence locks.
    """
    if not _CAN_PIN:
        return None
    cores = _in_order_of_choice(usable_cores())
    core, claim = cores[os.getpid() % len(cores)], None
    with suppress(OSError):  # with nowhere to write, two workers may have to share
        core, claim = _claim(cores)
    psutil.Process().cpu_affinity([core])
    return claim


def _in_order_of_choice(cores: list[int]) -> list[int]:
    """Under a quota, other containers use these cores too, and their locks cannot be seen."""
    if allowed_cores(len(cores)) == len(cores):
        return cores
    loads = psutil.cpu_percent(interval=0.1, percpu=True)
    busy = {core for core, percent in enumerate(loads) if percent > 50}
    return sorted(cores, key=lambda core: (core in busy, random.random()))


def _claim(cores: list[int]) -> tuple[int, filelock.BaseFileLock]:
    folder = platformdirs.user_cache_path("softac") / "cores" / platform.node()
    folder.mkdir(parents=True, exist_ok=True)
    places = ((core, turn) for turn in itertools.count() for core in cores)
    while True:
        core, turn = next(places)
        claim = filelock.FileLock(folder / f"{core}-{turn}.lock", timeout=0)
        with suppress(filelock.Timeout):
            claim.acquire()
            return core, claim

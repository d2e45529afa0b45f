"""The memory and cores that a process may use. Containers and schedulers cap them, by cgroups."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MEMBERSHIP, HIERARCHY = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def allowed_bytes() -> int:
    groups = _settings("memory", "memory.max", "memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *(limit for group in groups for limit in group)])


def replay_allowance() -> int:
    """What replays may take unless the user says otherwise. The rest is for JAX and the envs."""
    return allowed_bytes() // 2


def allowed_cores(visible: int) -> int:
    """A quota is so much processor time in each period, and hides none of the machine's cores."""
    groups = _settings("cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([visible, *(math.ceil(group[0] / group[1]) for group in groups if len(group) == 2)])


def _settings(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in `files`, for the process's group and each one above it, since all bind."""
    for line in _text(MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)  # cgroups v2 names no controllers
        if not controllers or controller in controllers.split(","):
            root, group = HIERARCHY / (controllers and controller), Path(name.lstrip("/"))
            for level in group, *group.parents:
                words = (word for file in files for word in _text(root / level / file).split())
                yield [int(word) for word in words if word.isdigit()]  # no limit is "max" or -1


def _text(path: Path) -> str:
    with suppress(OSError):  # a system has one version's files at most
        return path.read_text("utf-8", "surrogateescape")
    return ""

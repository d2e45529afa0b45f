"""What softac takes from the machine: a device, a precision, and a place for compiled code."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import platformdirs

from softac.core.allowance import allowed_bytes
from softac.core.errors import SoftacError, how_to_install

CACHE_BYTES = 256 * 2**20
REPLAY_SHARE = 0.8  # of a device's free memory; the rest is for the envs and the updates


def devices_of(kind: str) -> list[Any]:
    try:
        return list(jax.devices(kind))
    except RuntimeError:
        return []


def device_exists(name: str) -> bool:
    kind, _, number = name.partition(":")
    return int(number or 0) < len(devices_of(kind))


def find_device(name: str) -> Any:
    """The one called `cpu`, `gpu` or `gpu:N`."""
    kind, _, number = name.partition(":")
    found = devices_of(kind)
    if device_exists(name):
        return found[int(number or 0)]
    remedy = f"They are counted from {kind}:0." if found else how_to_install("cuda")
    raise SoftacError(
        f"There is no device {name!r}: JAX finds {len(found)} of that kind. Set device='auto'. "
        + remedy
    )


def replay_room(device: Any) -> int:
    """The bytes of the largest replay that a compiled loop can keep on a device."""
    statistics = device.memory_stats()
    if not statistics:  # a CPU, whose memory holds the host's copy too
        return int(allowed_bytes() * REPLAY_SHARE / (1 + REPLAY_SHARE))
    return int(REPLAY_SHARE * (statistics["bytes_limit"] - statistics["bytes_in_use"]))


def best_precision(device: str) -> str:
    """It follows from the CPU's features and never from a timing, so it does not vary by run."""
    cpu_info = Path("/proc/cpuinfo")  # where the system has none, float32 is the safe choice
    known = cpu_info.is_file() and device.startswith("cpu")
    return precision_for(set(cpu_info.read_text("utf-8").split()) if known else set())


def precision_for(cpu: set[str]) -> str:
    # Intel's AVX-512 also has bfloat16 products, but there only AMX makes them faster.
    fast = "amx_bf16" in cpu or {"AuthenticAMD", "avx512_bf16"} <= cpu
    return "bfloat16" if fast else "float32"


def enable_compile_cache() -> None:
    """Keep compiled chunks in the user's cache folder, unless JAX already has a place for them."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder = platformdirs.user_cache_path("softac") / "compiled"
    with suppress(OSError):  # with no cache, start-up is only slower
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)

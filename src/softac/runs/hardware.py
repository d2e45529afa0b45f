"""What softac takes from the machine: its fastest precision, and a place for compiled code."""

import os
from contextlib import suppress
from pathlib import Path

import jax
import platformdirs

CACHE_BYTES = 256 * 2**20


def best_precision() -> str:
    """It follows from the CPU's features and never from a timing, so it does not vary by run."""
    cpu_info = Path("/proc/cpuinfo")  # where the system has none, float32 is the safe choice
    known = cpu_info.is_file() and jax.default_backend() == "cpu"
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

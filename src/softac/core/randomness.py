"""Every draw comes from (seed, purpose, counter), so none depends on what was drawn before."""

from enum import IntEnum

import numpy as np

# For `jax.jit`. On a GPU, XLA would choose kernels by timing them, and some add in no fixed order,
# so one seed would give many runs. The products go to cuBLAS, which needs no tuning, unlike Triton.
REPEATABLE = {"xla_gpu_deterministic_ops": True, "xla_gpu_enable_triton_gemm": False}


class Purpose(IntEnum):
    WEIGHTS = 0
    ENV = 1
    WARMUP = 2
    EXPLORATION = 3
    CHUNK = 4
    ACTING = 5
    WARMUP_CHOICES = 6


def generator(seed: int, purpose: Purpose, counter: int = 0) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, counter)))

import subprocess
import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import flat, row

from softac import SoftacError
from softac.core.config import Config
from softac.replay.ring import Ring
from softac.replay.sampling import Picks, assemble, choose_ages, rows_at, young

ENDINGS = st.lists(
    st.sampled_from([None, None, "terminated", "truncated"]), min_size=1, max_size=60
)


def fill(ring, endings):
    """Step t has observation and action t, reward t + 1, and leads to t + 1 (at ends, t + 0.5)."""
    for t, ending in enumerate(endings):
        if t == 0 or endings[t - 1]:
            ring.start(0, row(t))
        ring.add(0, t, t + 1, ending == "terminated", row(t + (0.5 if ending else 1)))


def sample(xp, config, ring, draws):
    ages = choose_ages(xp, config, ring.size, draws)
    first = rows_at(xp, ring.rows, ring.steps, ages)
    picks = Picks(first, young(config, ages), config.gamma, weight=None, shown=None)
    before, *between, after, _ = assemble(xp, config, ring.rows, 1, picks)
    return before.numbers[..., 0], *between, after.numbers[..., 0]


def window(endings, first, n_step, gamma):
    reward = 0.0
    for length, t in enumerate(range(first, min(first + n_step, len(endings))), start=1):
        reward += gamma ** (length - 1) * (t + 1)
        if endings[t]:
            break
    discount = 0.0 if endings[t] == "terminated" else gamma**length
    return first, first, reward, discount, t + (0.5 if endings[t] else 1)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(ENDINGS, st.integers(3, 40), st.integers(1, 5), st.none() | st.integers(1, 10))
def test_samples_match_a_plain_list_across_wraps_and_endings(endings, capacity, n_step, reach):
    ring, config = Ring(capacity, flat()), Config(gamma=0.9, n_step=n_step, n_step_window=reach)
    fill(ring, endings)
    assert min(len(endings), capacity // 2) <= ring.size < capacity

    draws = (np.arange(ring.size) + 0.5) / ring.size  # each step held, exactly once
    batch = sample(np, config, ring, draws)
    expected = [
        window(endings, len(endings) - 1 - age, n_step if age < (reach or 99) else 1, 0.9)
        for age in range(ring.size)
    ]
    np.testing.assert_allclose(np.column_stack(batch), expected, rtol=1e-5)


def test_the_same_pipeline_runs_on_jax():
    ring, config = Ring(16, flat()), Config(n_step=3, n_step_window=6, sampling="recent")
    fill(ring, [None, None, "truncated", None, "terminated"] * 5)
    draws = np.random.default_rng(0).random((2, 8), np.float32)
    on_host = sample(np, config, ring, draws)
    on_jax = sample(jnp, config, ring, jnp.asarray(draws))
    for ours, theirs in zip(on_host, on_jax, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def test_recency_is_half_uniform_and_half_a_triangle():
    draws = np.random.default_rng(0).random((4_000, 100))
    ages = choose_ages(np, Config(sampling="recent", recent_window=10), 20, draws)
    triangle = np.maximum(0, 10 - (np.arange(20) + 0.5)) / 50
    np.testing.assert_allclose(np.bincount(ages.ravel()) / ages.size, (triangle + 1 / 20) / 2, 0.04)


def test_an_empty_replay_takes_no_resident_memory():
    """In a new process: a well-used heap hands out its own freed pages, and must clear them."""
    program = (
        "import psutil, tiny; from softac.replay.ring import Ring;"
        "interface, process = tiny.flat(200, 10), psutil.Process();"
        "before, ring = process.memory_info().rss, Ring(1_000_000, interface);"
        "print((process.memory_info().rss - before) / ring.rows.observation.numbers.nbytes)"
    )
    share = subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parent)
    assert float(share) < 0.01


def test_a_replay_larger_than_memory_is_refused():
    with pytest.raises(SoftacError, match=r"needs .* GB .* Lower buffer_size"):
        Ring(10**13, flat())

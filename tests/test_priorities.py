import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import flat, row

from softac.core.config import Config
from softac.replay.priorities import Priorities, descend
from softac.replay.ring import Ring


def add(ring, steps):
    for _ in range(steps):
        ring.start(0, row(0))
        ring.add(0, 0, 0, True, row(0))


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.integers(3, 40), st.lists(st.integers(1, 30), min_size=1, max_size=6), st.floats(0, 1))
def test_probabilities_and_weights_are_as_stated_while_the_ring_wraps(capacity, arrivals, exponent):
    ring, rng = Ring(capacity, flat()), np.random.default_rng(0)
    config = Config(buffer_size=capacity, priority_exponent=exponent, schedule_updates=100)
    priorities, expected, highest = Priorities(config, ring), {}, 1.0
    draws = (np.arange(5_000) + 0.5) / 5_000
    for steps in arrivals:
        add(ring, steps)
        ages, weight = priorities.choose(draws, updates=50)
        by_age = np.array([expected.get(ring.steps - 1 - age, highest) for age in range(ring.size)])
        expected = {ring.steps - 1 - age: priority for age, priority in enumerate(by_age)}
        shares = np.bincount(ages, minlength=ring.size) / len(draws)
        np.testing.assert_allclose(shares, by_age / by_age.sum(), atol=1 / len(draws))
        unbiased = by_age[ages] ** -0.7  # half-way from 0.4 to 1
        np.testing.assert_allclose(weight, unbiased / unbiased.max(), rtol=1e-5)

        revised = rng.permutation(ring.steps)[:10]  # some have left the ring
        errors = rng.normal(scale=3, size=len(revised))
        priorities.revise(revised, errors)
        new = (np.abs(errors) + 1e-6) ** exponent
        expected |= dict(zip(revised, new, strict=True))
        highest = max(highest, new.max())


def test_a_draw_at_the_very_top_finds_a_leaf_that_is_held():
    assert descend(np, np.array([0, 3, 3, 0, 1, 2, 0, 0.0]), np.array([1.0])) == 1


@pytest.mark.parametrize("depth", [10, 20])
def test_a_draw_reads_two_nodes_for_each_level(depth):
    reads = []

    class Counting:
        ones = np.ones

        def take(tree, nodes):
            reads.append(nodes.size)
            return tree[nodes]

    tree = np.concatenate([[0], *(np.full(2**level, 0.5**level) for level in range(depth + 1))])
    assert descend(Counting, tree, np.array([0.75])) == 0.75 * 2**depth
    assert sum(reads) == 2 * depth

import jax.numpy as jnp
import pytest

from softac.learner.headroom import measure_fit, next_headroom
from softac.learner.values import Atoms


def fit(reward, next_value, gamma=0.9):
    target = Atoms(jnp.full((4, 1), reward + gamma * next_value), jnp.ones((4, 1)))
    return measure_fit(5.0, target, jnp.full(4, gamma), jnp.full(4, next_value))


def headroom_after(headroom, measured):
    return float(next_headroom(jnp.float32(headroom), measured["overflow"], measured["reach"]))


@pytest.mark.parametrize("sign", [1, -1])
def test_headroom_grows_only_while_rewards_push_values_past_the_edge(sign):
    pushing, lagging = fit(sign * 0.9, sign * 5.0), fit(sign * 0.3, sign * 5.0)
    assert headroom_after(1, pushing) == pytest.approx((0.9 + 0.9 * 4.5) / 4.5)
    assert (pushing["clipped_mass"], lagging["clipped_mass"]) == (1, 0)
    assert headroom_after(2, lagging) == 2


def test_unused_headroom_is_given_back_down_to_one():
    assert 1.99 < headroom_after(2, fit(0.1, 1.0)) < 2
    assert headroom_after(1, fit(0.1, 1.0)) == 1

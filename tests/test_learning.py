"""`default`, untouched, on Pendulum in any units. Longer runs are in benchmarks/."""

from functools import partial

import pytest
from tiny import OddUnitsPendulum

import softac


@pytest.mark.parametrize(("reward_unit", "offsets"), [(1e6, 0.0), (1e-3, 0.0), (1.0, 1e8)])
def test_pendulum_is_solved_in_odd_units(reward_unit, offsets):
    agent = softac.SAC(partial(OddUnitsPendulum, reward_unit, offsets=offsets)).learn(6_000)
    assert agent.evaluate(100).mean / reward_unit > -200
    assert agent.updates == 4_992  # the time limit, though undeclared, set the warm-up

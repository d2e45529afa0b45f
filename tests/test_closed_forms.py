"""Whole agents on envs whose values are known."""

import numpy as np
import pytest
from scipy import integrate
from tiny import Clock, featureless, small_agent
from using import metrics

ACTIONS = np.linspace(-0.9, 0.9, 7)[:, None]


def q_at(agent, observation):
    return agent.q_values(np.full((len(ACTIONS), 1), observation), ACTIONS)


def best_q(agent, observation):
    return agent.q_values([observation], agent.policy.act([observation]))


def test_a_time_limit_bootstraps(preset):
    agent = small_agent(featureless(), preset=preset, gamma=0.9, temperature=0).learn(16_000)
    np.testing.assert_allclose(q_at(agent, 1), 10, rtol=0.02)


@pytest.mark.parametrize("reward", [1.0, -1.0])
def test_a_termination_does_not(preset, reward):
    env = featureless(length=1, ends="terminated", reward=lambda t, action: reward)
    agent = small_agent(env, preset=preset, gamma=0.9, temperature=0).learn(3_000)
    np.testing.assert_allclose(q_at(agent, 1), reward, rtol=0.02)


def test_values_fall_along_a_chain_that_terminates(preset):
    agent = small_agent(Clock(ends="terminated"), preset=preset, gamma=0.9, temperature=0)
    agent.learn(8_000)
    expected = [(1 - 0.9 ** (5 - t)) / 0.1 for t in range(5)]
    np.testing.assert_allclose([best_q(agent, t) for t in range(5)], expected, rtol=0.03)


def test_values_are_not_clipped_when_reward_comes_late_in_a_short_episode():
    # The last step stays in the state that pays, which is worth 10. Returns suggest 2.4.
    env = Clock(reward=lambda t, _: float(t == 5), observe=lambda t: np.array([min(t, 4.0)]))
    agent = small_agent(env, gamma=0.9, temperature=0).learn(16_000)
    assert best_q(agent, 4) == pytest.approx(10, rel=0.03)


@pytest.mark.parametrize(("reward", "temperature"), [(1.0, 2.0), (1e-6, 300.0), (0.0, 1.0)])
def test_a_fixed_temperature_is_in_the_envs_units(reward, temperature):
    env = featureless(reward=lambda t, action: reward)
    # One step, since longer windows leave out the entropy of the steps inside them.
    agent = small_agent(env, gamma=0.9, temperature=temperature, n_step=1).learn(16_000)

    def entropy(std):  # of tanh(N(0, std)); its peak is a little short of the uniform's log 2
        slope = integrate.quad(lambda e: np.exp(-e * e / 2) * np.log(np.cosh(std * e)), -9, 9)[0]
        return np.log(std * np.sqrt(2 * np.pi * np.e)) - 2 * slope / np.sqrt(2 * np.pi)

    bonus = temperature * max(map(entropy, np.linspace(0.7, 1.0, 31)))
    assert best_q(agent, 1) == pytest.approx((reward + 0.9 * bonus) / 0.1, rel=0.05)


@pytest.mark.parametrize("start", [0.001, 10.0])
def test_entropy_converges_to_its_target(preset, start, tmp_path):
    env = featureless(reward=lambda t, action: -(float(action[0] - 0.3) ** 2))
    settings = {"initial_temperature": start, "target_entropy": -1.0, "gamma": 0.9}
    small_agent(env, preset=preset, run_dir=tmp_path, updates_per_step=4, **settings).learn(16_000)
    rows = metrics(tmp_path)
    assert abs(float(rows[0]["entropy"]) + 1) > 0.15
    np.testing.assert_allclose([float(row["entropy"]) for row in rows[-3:]], -1, atol=0.1)

import numpy as np
import pytest
from gymnasium.spaces import Box
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import Clock, featureless, interface_of, small_agent

import softac
from softac import SoftacError


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.integers(0, 2**32), st.sampled_from(["f2", "f4", "f8"]), st.sampled_from([(), (3,), (2, 2)])
)
def test_every_action_belongs_to_its_space(seed, dtype, shape):
    rng = np.random.default_rng(seed)
    ends = rng.normal(size=(2, *shape)) * 10.0 ** rng.uniform(-6, 4, (2, *shape))
    low, high = (np.asarray(end, dtype) for end in np.sort(ends, axis=0))
    space = Box(low, high, shape, dtype)
    box = interface_of(space, space).actions
    for unit in (-1.0, 1.0, rng.uniform(-1, 1)):
        assert space.contains(box.to_env(np.full((1, box.columns), unit, np.float32)))
    np.testing.assert_array_equal(box.to_env(np.full((1, box.columns), -1.0)), low)
    np.testing.assert_allclose(box.to_env(np.ones((1, box.columns))), high, 1e-3, 1e-11)


def test_lopsided_and_pinned_bounds_are_learned_in_the_envs_units():
    space = Box(np.array([1e3, 7, -1e-3]), np.array([3e3, 7, 0]), dtype=np.float64)

    def reward(t, action):
        return -(((action[0] - 2_500) / 1e3) ** 2) - ((action[2] + 8e-4) / 5e-4) ** 2

    env = featureless(length=1, ends="terminated", reward=reward, action_space=space)
    agent = small_agent(env).learn(4_000)
    assert all(space.contains(action) and action[1] == 7 for action in env.actions)
    np.testing.assert_allclose(agent.policy.act([1]), [2_500, 7, -8e-4], rtol=0.1)
    assert agent.q_values([1], [2_000, 7, -3e-4]) == pytest.approx(-1.25, abs=0.25)


def test_an_action_with_nothing_free_is_its_constant():
    env = Clock(action_space=Box(2.5, 2.5, (2,)))
    agent = small_agent(env).learn(200)
    np.testing.assert_array_equal([*env.actions, agent.policy.act([0], deterministic=False)], 2.5)


@pytest.mark.parametrize(("shape", "dtype"), [((), "f8"), ((2, 3), "f2"), ((1, 1), "i8")])
def test_observations_of_any_shape_and_dtype(shape, dtype, tmp_path):
    env = Clock(observe=lambda t: np.full(shape, t, dtype), action_space=Box(0, 1, shape, "f8"))
    env.observation_space = Box(0, 9, shape, dtype)
    small_agent(env, run_dir=tmp_path).learn(200)
    policy = softac.load_policy(tmp_path)
    assert env.action_space.contains(policy.act(np.ones(shape, dtype)))
    assert policy.act(np.ones((4, *shape), dtype)).shape == (4, *shape)


@pytest.mark.parametrize("bound", [np.inf, np.finfo(np.float32).max, 1e15])
def test_unbounded_actions_are_refused_until_given_bounds(bound):
    env = Clock(action_space=Box(np.float32([0, -bound]), np.float32([1, bound])))
    with pytest.raises(SoftacError, match=r"entry 1 .* action_bounds"):
        small_agent(env)
    small_agent(env, action_bounds=(-5, np.array([3, 4]))).learn(100)
    np.testing.assert_allclose(np.min(env.actions, axis=0), [0, -5], atol=0.5)
    np.testing.assert_allclose(np.max(env.actions, axis=0), [1, 4], atol=0.5)


@pytest.mark.parametrize("bounds", [(1, -1), (3, 4), ([0, 0, 0], 1), ([0, [0]], 1), 5, ("a", "b")])
def test_impossible_action_bounds_are_refused(bounds):
    with pytest.raises(SoftacError, match="action_bounds"):
        small_agent(Clock(), action_bounds=bounds)

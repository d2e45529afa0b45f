"""Hindsight relabelling."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import Bits, flat, replay_of, row, small_agent

from softac.replay.hindsight import steps_left
from softac.replay.ring import Ring
from softac.replay.sampling import rows_at


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 6)), min_size=1), st.integers(3, 20))
def test_the_rest_of_an_episode_is_found_across_wraps_and_lanes(events, rows):
    ring, episodes, owners = Ring(2 * rows, flat(), lanes=2), {}, []
    for lane, luck in events * 3:
        if lane not in episodes or luck == 0:
            ring.start(lane, row(0))
            episodes[lane] = object()
        ring.add(lane, 0, 0, False, row(0))
        owners.append(episodes[lane])
    first = rows_at(np, ring.rows, ring.steps, np.arange(ring.size)[::-1])
    expected = [owners[step:].count(owners[step]) for step in range(ring.oldest, ring.steps)]
    np.testing.assert_array_equal(steps_left(ring, first), expected)


class Walk(gymnasium.Env):
    """Walks on from far away, for five steps. Its goal is never reached."""

    observation_space = Dict(
        {f"{k}_goal": Box(0, 1e12, (2,), float) for k in ("achieved", "desired")}
    )
    action_space, at = Box(-1, 1, (1,)), 10**9

    def reset(self, *, seed=None, options=None):
        self.at += 5
        return self.observe(), {}

    def observe(self):
        return {"achieved_goal": np.full(2, self.at), "desired_goal": np.zeros(2)}

    def step(self, action):
        self.at += 1
        return self.observe(), -1.0, False, self.at % 10 == 0, {}

    def compute_reward(self, achieved, desired, info):
        return (achieved == desired).all(axis=-1) - 1.0

    def compute_terminated(self, achieved, desired, info):
        return bool(np.linalg.norm(achieved - desired) == 0)  # one answer, even for a batch


def test_goals_come_from_the_episodes_future_with_reward_and_termination_recomputed():
    replay = replay_of(small_agent(Walk, gamma=0.5, n_step=1, num_envs=2).learn(100))
    batch, _ = replay.sample(np.random.default_rng(0), 0)
    before, after = (
        (rows.numbers + replay.observations.origin).reshape(-1, 4)
        for rows in (batch.observation, batch.next_observation)
    )
    np.testing.assert_array_equal(before[:, 2:], after[:, 2:])
    relabelled, ahead = before[:, 2] > 1e8, before[:, 2] - before[:, 0]
    assert relabelled.mean() == pytest.approx(0.8, abs=0.03)
    pairs = set(zip(before[relabelled, 0] % 10, ahead[relabelled], strict=True))
    assert pairs == {(at, steps) for at in range(5, 10) for steps in range(1, 11 - at)}
    assert replay.standardisers()[0].inverse_std.all()  # though the env's own goal never moves
    np.testing.assert_array_equal(batch.reward.ravel(), (ahead == 1) - 1.0)
    np.testing.assert_array_equal(batch.discount.ravel(), 0.5 * (ahead != 1))


def test_relabelling_stops_if_the_goals_do_not_explain_the_rewards():
    env = gymnasium.wrappers.TransformReward(Walk(), lambda reward: 10 * reward)
    replay = replay_of(small_agent(env, n_step=1).learn(100))
    with pytest.warns(UserWarning, match="gives -1 where step gave -10"):
        batch, _ = replay.sample(np.random.default_rng(0), 0)
    np.testing.assert_array_equal(batch.reward, -10)


def test_hindsight_solves_a_task_whose_goal_is_almost_never_met_by_chance():
    agent = small_agent(lambda: Bits(8), actor_layers=(128, 128), critic_layers=(128, 128))
    assert np.mean(np.array(agent.learn(7_000).evaluate(50).returns) > -8) > 0.8


@pytest.mark.filterwarnings("error:Goals are no longer")
@pytest.mark.parametrize("name", ["FetchReach-v4", "PointMaze_UMaze-v3"])
def test_gymnasium_robotics(name):
    kwargs = {"continuing_task": False} if "Maze" in name else None
    replay = replay_of(small_agent(name, env_kwargs=kwargs, n_step=1).learn(100))
    batch, _ = replay.sample(np.random.default_rng(0), 0)
    reached = batch.reward == batch.reward.max()
    assert 0.05 < reached.mean() < 0.9
    np.testing.assert_array_equal(batch.discount == 0, reached & ("Maze" in name))

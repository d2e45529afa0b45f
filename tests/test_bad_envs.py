import sys

import numpy as np
import pytest
from gymnasium.spaces import Box
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import TimeLimit
from tiny import Clock, fingerprint, small_agent

import softac
from softac import SoftacError


def pair_clock(bad_observation=None, bad_reward=None, at=140):
    def observe(t):
        return bad_observation if t == at and bad_observation is not None else np.array([t, 0.0])

    def reward(t, action):
        return bad_reward if t == at and bad_reward is not None else 1.0

    env = Clock(length=1_000, observe=observe, reward=reward)
    env.observation_space = Box(-np.inf, np.inf, (2,))
    return env


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"bad_observation": [0, np.nan]}, r"observation is nan at entry \[1\]"),
        ({"bad_observation": [-np.inf, 0]}, r"observation is -inf at entry \[0\]"),
        ({"bad_observation": [0, 1e300]}, r"observation is 1e\+300 at entry \[1\]"),
        ({"bad_observation": [0.0]}, r"shape \(1,\), but its space has \(2,\)"),
        ({"bad_observation": [[0.0, 0.0]]}, r"shape \(1, 2\)"),
        ({"bad_observation": 0.0}, r"shape \(\)"),
        ({"bad_observation": {"x": 1}}, "must be real numbers"),
        ({"bad_observation": [1j, 0]}, "must be real numbers"),
        ({"bad_reward": np.nan}, "reward is nan"),
        ({"bad_reward": np.float32("inf")}, "reward is inf"),
        ({"bad_reward": np.ones(2)}, "must be one number"),
        ({"bad_reward": "1"}, "must be real numbers"),
    ],
)
def test_a_bad_step_is_named_and_reaches_nothing(fault, message):
    agent = small_agent(pair_clock(**fault))
    with pytest.raises(SoftacError, match=f"At step 140 .*{message}"):
        agent.learn(200)
    assert agent.steps == 139
    assert fingerprint(agent, 2) == fingerprint(small_agent(pair_clock()).learn(139), 2)
    assert agent.learn(100).updates == 128  # it goes on, from a fresh episode


def test_a_bad_first_observation_is_refused():
    with pytest.raises(SoftacError, match=r"At the reset .* nan at entry \[0\]"):
        small_agent(pair_clock([np.nan, 0], at=0)).learn(1)


@pytest.mark.parametrize("reward", [1, True, np.float32(1), np.ones(1)])
def test_any_one_number_is_a_reward(reward):
    assert small_agent(Clock(reward=lambda t, action: reward)).evaluate(1).returns == [5.0]


def test_the_old_gym_api_is_refused():
    env = Clock()
    env.step = lambda action: (np.zeros(1), 0.0, False, {})
    for source in (env, TimeLimit(env, 9), SyncVectorEnv([lambda: env])):
        with pytest.raises(SoftacError, match=r"At step 1.* old Gym API"):
            small_agent(source).learn(1)
    env.reset = lambda: np.zeros(1)
    with pytest.raises(SoftacError, match="old Gym API"):
        small_agent(env)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("Pendulm-v1", "Did you mean: `Pendulum`"),
        ("Pendulum-v9", "Unknown env 'Pendulum-v9'"),
        ("no such id!", "Unknown env"),
        ("a:b:c", "Unknown env"),
        ("no_such_module:Env-v0", "No module named 'no_such_module'"),
        ("no/such/file.py:Env", "There is no file"),
        (f"{__file__}:pair_clok", "Did you mean 'pair_clock'"),
        (lambda: None, "got NoneType"),
        (7, "got int"),
    ],
)
def test_what_is_not_an_env_is_refused(env, message):
    with pytest.raises(SoftacError, match=message):
        softac.SAC(env)


@pytest.mark.parametrize(
    ("env_id", "package", "extra"),
    [("Hopper-v5", "mujoco", "mujoco"), ("BipedalWalker-v3", "Box2D", "box2d")],
)
def test_a_missing_extra_is_named(env_id, package, extra, monkeypatch):
    for name in [name for name in sys.modules if name.startswith(f"gymnasium.envs.{extra}")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(SoftacError, match=rf"softac\[{extra}\]"):
        softac.SAC(env_id)


def test_dm_control_is_named_with_both_its_steps(monkeypatch):
    # Shimmy registers its ids only once, so it must not be imported while dm_control is hidden.
    for package in ("dm_control", "shimmy"):
        monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(SoftacError, match=r"dm-control\]. && pip install --no-deps dm_control"):
        softac.SAC("dm_control/absent-v0")


def test_a_non_finite_loss_stops_training_and_keeps_the_last_good_policy(tmp_path):
    env = Clock(length=1_000, reward=lambda t, action: 1e30 if t > 300 else 1.0)
    agent = small_agent(env, preset="classic", run_dir=tmp_path)
    with pytest.raises(SoftacError, match=r"diverged .* critic_loss.*rewards reach 1e\+30"):
        agent.learn(1_000)
    healthy = small_agent(Clock(length=1_000), preset="classic").learn(300)
    assert agent.updates == healthy.updates > 0
    assert fingerprint(agent, 1) == fingerprint(healthy, 1)
    assert softac.load_policy(tmp_path).act([3]) == healthy.policy.act([3])

"""gamma="auto", which looks further ahead once a run with long episodes is under way."""

import gymnasium
import jax.numpy as jnp
import pytest
from gymnasium.spaces import Box
from resumable import TINY, digest
from tiny import featureless, replay_of, small_agent

import softac
from softac.core.discount import gamma_for
from softac.core.presets import make_config


def steady_jax_env():
    seen = jnp.ones(1)
    return softac.JaxEnv(
        lambda key: (0, seen),
        lambda state, action, key: (state, seen, 1.0, False),
        Box(-1, 1, (1,)),
        time_limit=1_000,
    )


def test_the_horizon_doubles_over_the_half_schedule_that_follows_the_schedule():
    config = make_config("default", {})
    found = [gamma_for(config, updates) for updates in (0, 1e5, 1.25e5, 1.5e5, 1e9)]
    assert found == [0.99, 0.99, pytest.approx(1 - 1 / 141.4214), 0.995, 0.995]


@pytest.mark.parametrize(
    ("time_limit", "settings", "gamma"),
    [
        (1_000, {}, "auto"),
        (999, {}, 0.99),
        (1_000, {"action_repeat": 2}, 0.99),
        (1_000, {"gamma": 0.9}, 0.9),
        (1_000, {"preset": "classic"}, 0.99),
    ],
)
def test_the_config_has_a_number_where_gamma_cannot_rise(time_limit, settings, gamma):
    env = gymnasium.make("Pendulum-v1", max_episode_steps=time_limit)
    assert softac.SAC(env, **settings).config.gamma == gamma


@pytest.mark.filterwarnings("ignore:.*no reward signal", "error:.*Q-values are far")
@pytest.mark.parametrize(
    ("env", "settings", "horizon"),
    [
        (lambda: featureless(length=1_000), {}, 200),
        (lambda: featureless(length=999), {}, 100),
        (lambda: featureless(length=1_000), {"gamma": 0.99}, 100),
        (steady_jax_env, {}, 200),
    ],
    ids=["long", "short", "given", "compiled"],
)
def test_a_steady_reward_comes_to_be_worth_the_horizon(env, settings, horizon):
    quick = {"schedule_updates": 2_000, "tau": 0.5, "temperature": 0}
    agent = small_agent(env, **quick | settings).learn(12_000)
    assert agent.q_values([1], agent.policy.act([1])) == pytest.approx(horizon, rel=0.05)


def test_gamma_rises_at_the_same_pace_if_the_time_limit_shows_itself_late():
    agent = small_agent(featureless(length=1_500), schedule_updates=1_000)
    found = [replay_of(agent.learn(steps)).gamma for steps in (1_499, 250, 300)]
    assert found == [0.99, pytest.approx(1 - 1 / 141, abs=3e-4), 0.995]


def test_a_run_saved_while_gamma_rises_goes_on_with_the_same_bits(tmp_path):
    settings = TINY | {"schedule_updates": 100, "env_kwargs": {"max_episode_steps": 1_000}}
    small_agent(**settings).learn(160).save(tmp_path)
    resumed = digest(softac.SAC.load(tmp_path).learn(60))
    assert resumed == digest(small_agent(**settings).learn(220))
    assert resumed != digest(small_agent(**settings, gamma=0.99).learn(220))

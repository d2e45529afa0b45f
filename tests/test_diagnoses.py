"""Each diagnosis fires once on a run built to have its fault, and on nothing that only looks so."""

import warnings

import gymnasium
import numpy as np
import pytest
from resumable import digest
from tiny import Bits, Clock, featureless, recorded, small_agent

from softac.runs.diagnoses import Doctor
from softac.runs.observed import Experience

# Plain SAC compiles soonest, and with these its values and temperature settle in a moment.
FAST = {
    "preset": "classic",
    "actor_layers": (8,),
    "critic_layers": (8,),
    "batch_size": 16,
    "learning_rate": 0.01,
    "gamma": 0.9,
    "tau": 0.1,
}


def diagnoses(agent, steps):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        agent.learn(steps)
    return [str(warning.message) for warning in caught]


def quick_agent(env, **settings):
    return small_agent(env, **FAST | settings)


def pushing():
    return Clock(reward=lambda t, action: float(action[0]))


def featureless_ramp():
    return featureless(reward=lambda t, action: float(t))


class Balancing(Clock):
    """As in CartPole, each step pays the same, and only the episodes' lengths differ."""

    def step(self, action):
        *answer, _, truncated, info = super().step(action)
        return *answer, action[0] < -0.5, truncated, info


@pytest.mark.parametrize(
    ("make", "settings", "steps", "words"),
    [
        (lambda: Clock(reward=lambda t, a: 0.0), {}, 2_000, "no reward signal .* is 0,"),
        (lambda: Clock(ends="terminated"), {}, 1_000, "no reward signal .* is 1,"),
        (pushing, {"log_std_max": -3}, 3_000, "temperature is running away"),
        (pushing, {"temperature": 0}, 3_000, "pinned to their bounds"),
        (featureless_ramp, {"gamma": 1}, 4_000, "far from .* diverging"),
        (lambda: Clock(reward=lambda t, a: 1e9 * t), {}, 3_000, "far from .* not keeping up"),
    ],
    ids=["no reward", "constant reward", "temperature", "pinned", "diverging", "lagging"],
)
def test_a_fault_is_named_once(make, settings, steps, words):
    with pytest.warns(UserWarning, match=words) as caught:
        quick_agent(make(), **settings).learn(steps)
    assert len(caught) == 1


@pytest.mark.parametrize(
    "env",
    [
        pushing(),
        Clock(reward=lambda t, action: float(t == 5), observe=lambda t: [min(t, 4)]),
        Clock(reward=lambda t, action: 1e-6 * t),
        Balancing(),
    ],
    ids=["bang-bang", "late reward and a time limit", "all entropy bonus", "constant reward"],
)
def test_a_healthy_run_is_left_in_peace(env):
    assert diagnoses(quick_agent(env), 4_000) == []


def test_demonstrations_are_a_reward_signal():
    agent = quick_agent(Clock(reward=lambda t, action: 0.0))
    agent.add_demonstrations(recorded(Clock(reward=lambda t, action: float(t == 5)), 20))
    assert diagnoses(agent, 1_000) == []


def test_relabelled_goals_are_a_reward_signal():
    class Unreachable(Bits):
        def observe(self):
            self.goal = self.goal | np.array([1, 0, 0, 0])
            return super().observe()

        def step(self, action):
            self.bits = self.bits & np.array([0, 1, 1, 1])
            return super().step(action or 1)

    assert diagnoses(quick_agent(Unreachable()), 1_000) == []


def test_observed_returns_stop_at_a_termination_and_reach_past_a_time_limit():
    def extremes(ends):
        env = gymnasium.vector.SyncVectorEnv([lambda: Clock(2, ends, lambda t, a: float(t))] * 2)
        ring, experience = quick_agent(env).learn(8)._run.replay.ring, Experience()
        experience.take_in("replay", ring)
        returns = experience.returns(ring, gamma=0.75)
        return returns.min(), returns.max()

    assert extremes("terminated") == (2, 1 + 0.75 * 2)
    assert extremes("truncated") == (1 + 0.75 * 2 + 0.75**2 * 4, 2 + 0.75 * 8)


def test_diagnosing_and_logging_change_no_bit(tmp_path, monkeypatch):
    watched = quick_agent(pushing(), run_dir=tmp_path, log_every=100).learn(1_300)
    monkeypatch.setattr(Doctor, "examine", lambda *_: None)
    assert digest(quick_agent(pushing()).learn(1_300)) == digest(watched)

"""A plant that owns the loop, real time, and callbacks."""

import time

import gymnasium
import numpy as np
import pytest
from tiny import Clock, featureless, fingerprint, replay_of, small_agent

import softac
from softac import SoftacError
from softac.core.randomness import Purpose, generator
from softac.runs.pipeline import Pipeline


def agent_for(env, **settings):
    return small_agent(softac.Spaces(env.observation_space, env.action_space), **settings)


def drive(agent, env, steps, seed=None):
    observation, _ = env.reset(seed=seed)
    for _ in range(steps):
        observation, reward, terminated, truncated, _ = env.step(agent.act(observation))
        agent.observe(observation, reward, terminated, truncated)
        if terminated or truncated:
            observation, _ = env.reset()
    return agent


def test_act_and_observe_train_exactly_as_learn_does(tmp_path):
    env, seed = gymnasium.make("Pendulum-v1"), int(generator(0, Purpose.ENV).integers(2**31))
    with drive(agent_for(env, run_dir=tmp_path), env, 450, seed) as agent:
        learned = small_agent().learn(450)
        assert fingerprint(agent) == fingerprint(learned)
    assert softac.load_policy(tmp_path).act([1, 0, 0]) == learned.policy.act([1, 0, 0])


def test_a_step_starts_from_what_act_was_given():
    agent = agent_for(Clock(), preset="classic")
    for start, arrival in [(0, 1), (1, 2), (7, 8)]:
        agent.act([start])
        agent.observe([arrival], 0.0, False, False)
    rows = replay_of(agent).ring.rows
    assert rows.observation.numbers[:5].ravel().tolist() == [0, 1, 2, 7, 8]
    assert rows.number[:5].tolist() == [1, 2, 0, 3, 0]


def test_calls_out_of_turn_and_bad_answers_are_refused():
    agent = agent_for(Clock())
    with pytest.raises(SoftacError, match="call act before"):
        agent.observe([0], 0, False, False)
    agent.act([0])
    with pytest.raises(SoftacError, match="At step 1, the reward is nan"):
        agent.observe([1], np.nan, False, False)
    for refused, message in [
        (lambda: agent.learn(1), "act and observe"),
        (agent.evaluate, "eval_env"),
        (lambda: small_agent().act([0, 0, 0]), r"softac\.Spaces"),
    ]:
        with pytest.raises(SoftacError, match=message):
            refused()
    assert drive(agent, Clock(), 5).steps == 5


@pytest.mark.parametrize("realtime", [True, False])
def test_only_real_time_never_waits_for_a_slow_learner(realtime, monkeypatch):
    land, found_ready = Pipeline._land, []

    def watched(pipeline):
        found_ready.append(pipeline._flights[0].outcome.state.updates.is_ready())
        land(pipeline)

    monkeypatch.setattr(Pipeline, "_land", watched)
    env = Clock()
    agent = agent_for(env, realtime=realtime, updates_per_step=32)
    untrained = agent.policy.act([1])
    while agent.updates < 500:
        drive(agent, env, 20)
    assert all(found_ready) == realtime
    assert agent.policy.act([1]) != untrained


def test_in_real_time_a_checkpoint_waits_for_the_episodes_end(tmp_path):
    env = Clock()
    agent, saved = agent_for(env, realtime=True, run_dir=tmp_path), []
    agent._run.checkpoint = lambda: saved.append(agent.steps)
    agent._run._next_checkpoint = time.monotonic()
    drive(agent, env, 7)
    assert saved == [5]


def test_in_real_time_the_learners_error_reaches_the_caller():
    env = Clock(reward=lambda t, action: 1e30)
    with pytest.raises(SoftacError, match="diverged"):
        drive(agent_for(env, preset="classic", realtime=True), env, 100_000)


def test_a_callback_sees_progress_and_stops_a_run_that_can_go_on():
    seen = []

    def stop_at_250(status):
        if status.steps == 250:
            status.stop()

    def watch(status):
        seen.append((status.steps, status.episodes, status.episode_return is None))

    agent = small_agent().learn(1_000, callback=[watch, stop_at_250])
    assert seen == [(step, step // 200, step < 200) for step in range(1, 251)]
    assert fingerprint(agent.learn(50)) == fingerprint(small_agent().learn(300))


@pytest.mark.parametrize("lone", [False, True])
def test_training_stops_at_a_target_return(lone):
    def make():
        return featureless(reward=lambda t, action: float(action[0]))

    agent = small_agent(make() if lone else make, target_return=2, log_every=100).learn(20_000)
    assert 100 < agent.steps < 3_000
    assert agent.evaluate().mean >= 2

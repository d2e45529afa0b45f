"""Evaluation, and who owns which env."""

import gc
import weakref

import gymnasium
import numpy as np
import pytest
import resumable
from tiny import Clock, small_agent

from softac import SoftacError
from softac.runs import evaluation


def test_evaluation_is_the_policy_run_from_fixed_seeds():
    agent, env = small_agent().learn(200), gymnasium.make("Pendulum-v1")
    observation, total = env.reset(seed=evaluation.FIRST_SEED + 1)[0], 0.0
    for _ in range(200):
        observation, reward, *_ = env.step(agent.policy.act(observation))
        total += reward
    result = agent.evaluate(3)
    assert result == agent.evaluate(3)
    assert result.returns[1] == total
    assert (result.mean, result.std) == pytest.approx(
        (np.mean(result.returns), np.std(result.returns))
    )


@pytest.mark.parametrize("given_as", [lambda env: env, lambda env: lambda: env])
def test_a_lone_instance_is_borrowed_and_its_episode_restarts(given_as):
    seen = []
    env = Clock(reward=lambda t, action: seen.append(t) or 1.0)
    small = small_agent(given_as(env)).learn(3)
    small.evaluate(1)
    small.learn(2)
    assert seen == [1, 2, 3, 1, 2, 3, 4, 5, 1, 2]


def test_training_does_not_repeat_its_starts_after_lending_its_env():
    starts, env = [], Clock()
    env.reward = lambda t, action: starts.append(env.np_random.random()) or 1.0
    agent = small_agent(env)
    first_draws = set()
    for _ in range(3):
        agent.evaluate(1)
        agent.learn(1)
        first_draws.add(starts[-1])
    assert len(first_draws) == 3


def test_an_eval_env_leaves_the_training_env_alone():
    env = Clock()
    agent = small_agent(env, eval_env=Clock(length=7))
    assert (agent.evaluate(2).returns, env.actions) == ([7, 7], [])


@pytest.mark.parametrize("space", [gymnasium.spaces.Box(-1, 1, (2,)), gymnasium.spaces.Box(0, 1)])
def test_an_eval_env_with_other_spaces_is_refused_at_once(space):
    with pytest.raises(SoftacError, match="spaces that it was trained on"):
        small_agent(Clock(), eval_env=Clock(action_space=space))


def test_an_endless_episode_is_cut_with_a_warning(monkeypatch):
    monkeypatch.setattr(evaluation, "STEP_LIMIT", 50)
    with pytest.warns(UserWarning, match="TimeLimit"):
        assert small_agent(Clock(length=None)).evaluate(1).returns == [50]


def test_only_the_envs_that_softac_built_are_closed():
    built, own = [], Clock()

    def make():
        built.append(Clock())
        return built[-1]

    with small_agent(make) as agent, small_agent(own):
        agent.evaluate(1)
    agent.close()
    with pytest.raises(SoftacError, match="buffer_size"):
        small_agent(make, buffer_size=1e13)
    assert [env.closings for env in (*built, own)] == [1, 1, 1, 0]
    with pytest.raises(SoftacError, match="closed"):
        agent.learn(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda agent: agent.learn(-1), "steps must be"),
        (lambda agent: agent.evaluate(0), "episodes must be"),
        (lambda agent: agent.policy.act([1, 2]), r"shape \(2,\)"),
        (lambda agent: agent.policy.act([0, np.nan, 0]), r"nan at entry \[1\]"),
        (lambda agent: agent.q_values(np.zeros((2, 3)), [0]), "one action for each"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(SoftacError, match=message):
        call(small_agent())


def test_a_mujoco_task_trains(preset):
    agent = small_agent("Hopper-v5", preset=preset).learn(300)
    assert agent.updates == 192
    assert np.isfinite(agent.evaluate(1).mean)


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_names_the_device_and_survives_an_overshoot(terminal, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    assert small_agent(num_envs=3, progress=True, device="cpu").learn(10).steps == 12
    shown = capsys.readouterr().err
    assert shown.startswith("Training on cpu in")
    assert "10/10 steps" in shown


@pytest.mark.parametrize(
    "name", ["default", "parallel", "drq", "vector", "workers", "goals", "demonstrations"]
)
def test_a_dropped_agent_frees_its_memory_at_once(name, request):
    """Arrays do not prompt Python's collector, so a loop over seeds could pile up replays."""
    gc.disable()
    request.addfinalizer(gc.enable)
    with resumable.start(name) as agent:
        agent.learn(resumable.FIRST).evaluate(1)
    run = agent._run
    parts = [weakref.ref(part) for part in (run.replay.ring, run.pipeline, run.driver)]
    del agent, run
    assert [part() for part in parts] == [None] * 3

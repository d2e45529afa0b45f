"""Vector envs, workers, and the real packages that envs come from."""

import json
import multiprocessing
import os
import subprocess
import sys
from functools import partial
from importlib.util import find_spec

import envpool
import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Tuple
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import Clock, Masked, Sampler, fingerprint, replay_of, small_agent

import softac
from softac import SoftacError
from softac.replay.sampling import Picks, assemble, rows_at


class Scripted(gymnasium.Env):
    """Step t of lane i shows 1000 i + t and pays 1 more. A last observation is marked by a half."""

    observation_space, action_space = Box(0, 9_000, (1,)), Box(-1, 1, (1,))

    def __init__(self, lane, endings):
        self.now, self.endings, self.log = 1_000 * lane, endings, []

    def reset(self, *, seed=None, options=None):
        return np.float32([self.now]), {}

    def step(self, action):
        ending = self.endings[len(self.log) % len(self.endings)]
        self.log.append((action.item(), ending))
        self.now += 1
        flags = ending == "terminated", ending == "truncated"
        return np.float32([self.now - 0.5 * bool(ending)]), float(self.now), *flags, {}

    def transition(self, start, n_step, history):
        """As a plain loop over this env alone would have it."""
        t, reward = start % 1_000, 0.0
        for length, (_, ending) in enumerate(self.log[t : t + n_step], start=1):
            reward += 0.9 ** (length - 1) * (start + length)
            if ending:
                break
        age = next((back for back in range(t) if self.log[t - back - 1][1]), t)
        before = [start - min(back, age) for back in reversed(range(history))]
        after = [*before, *range(start + 1, start + length), start + length - 0.5 * bool(ending)]
        discount = 0.9**length * (ending != "terminated")
        return [*before, self.log[t][0], reward, discount, *after[-history:]]


ENDINGS = st.lists(st.sampled_from([None, None, "terminated", "truncated"]), min_size=1, max_size=9)


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
@settings(derandomize=True, deadline=None, database=None, max_examples=15)
@given(
    st.lists(ENDINGS, min_size=1, max_size=3), st.integers(8, 30), st.integers(1, 4), st.booleans()
)
def test_stored_transitions_are_those_of_a_plain_loop(mode, scripts, rows, n_step, remembers):
    envs = [Scripted(lane, script) for lane, script in enumerate(scripts)]
    lanes, history = len(envs), 3 if remembers else 1
    source = partial(next, iter(envs))
    if mode:
        source = SyncVectorEnv([source] * lanes, copy=False, autoreset_mode=mode)
    agent = small_agent(
        source,
        preset="classic",
        gamma=0.9,
        n_step=n_step,
        history=history,
        num_envs=lanes,
        buffer_size=rows * lanes,
    ).learn(70)
    ring = replay_of(agent).ring
    assert agent.steps == sum(len(env.log) for env in envs)
    assert ring.size >= (rows - history) // 2

    first = rows_at(np, ring.rows, ring.steps, np.arange(ring.size))
    picks = Picks(first, extends=True, gamma=0.9, weight=None, shown=None)
    before, *between, after, _ = assemble(np, agent.config, ring.rows, lanes, picks)
    starts = before.numbers[:, -1, 0].astype(int)
    assert len(set(starts)) == ring.size
    expected = [envs[start // 1_000].transition(start, n_step, history) for start in starts]
    stored = np.column_stack([before.numbers[..., 0], *between, after.numbers[..., 0]])
    np.testing.assert_allclose(stored, expected, rtol=1e-5, atol=1e-6)


def test_the_update_ratio_counts_transitions_and_overshoot_does_not_add_up():
    agent = small_agent(num_envs=7)
    for _ in range(30):
        agent.learn(10)
    assert (agent.steps, agent.updates) == (301, 192)
    assert fingerprint(agent) == fingerprint(small_agent(num_envs=7).learn(300))


def test_workers_give_the_same_bits_and_end_with_the_agent():
    with small_agent(num_envs=2, env_workers=True) as agent:
        assert [type(p).__name__ for p in multiprocessing.active_children()] == ["SpawnProcess"] * 2
        assert fingerprint(agent.learn(450)) == fingerprint(small_agent(num_envs=2).learn(450))
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_an_async_env_trains_and_evaluates_like_a_sync_one(mode):
    results = []
    for kind in (SyncVectorEnv, partial(AsyncVectorEnv, context="spawn")):
        env = kind([Masked] * 2, autoreset_mode=mode)
        agent = small_agent(env).learn(60)
        results.append((replay_of(agent).ring.rows.reward[:80].tolist(), agent.evaluate(3).returns))
        env.close()
    assert results[0] == results[1]
    assert results[0][1] == small_agent(Masked).evaluate(3).returns


def test_nested_actions_reach_a_vector_env_in_their_space():
    space = Dict(a=Discrete(3, start=-1), b=Tuple([Box(0, 1, ()), Box(2, 3, (2, 2))]))
    env = SyncVectorEnv([partial(Sampler, Dict(x=Discrete(2), y=Tuple([Box(0, 1)])), space)] * 2)
    assert small_agent(env).learn(40).steps == 40


class Mortal(Clock):
    def __init__(self, dies):
        super().__init__()
        self.dies = dies

    def step(self, action):
        if self.dies and self.t == 2:
            os._exit(3) if self.dies == "exit" else {}["broken"]
        return super().step(action)


@pytest.mark.parametrize(("how", "message"), [("exit", "exit code 3"), ("raise", "KeyError")])
def test_a_lost_worker_is_named_and_the_rest_are_ended(how, message):
    env = AsyncVectorEnv([partial(Mortal, None), partial(Mortal, how)], context="spawn")
    agent = small_agent(env)
    with pytest.raises(SoftacError, match=f"At step 5, the worker of env 1 .*{message}"):
        agent.learn(50)
    assert agent.steps == 4
    assert not any(worker.is_alive() for worker in env.processes)


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1"])
def test_envpool(name):
    agent = small_agent(envpool.make_gymnasium(name, num_envs=3, max_episode_steps=6)).learn(60)
    rows = replay_of(agent).ring.rows
    assert (rows.position.max(), agent.config.num_envs) == (6, 3)
    assert rows.reward[rows.row_of_step[:60]].all()  # a reset's row would pay 0
    assert agent.evaluate(4).lengths == [6] * 4


@pytest.mark.skipif(not find_spec("dm_control"), reason="pip cannot install it as a dependency")
def test_dm_control():
    agent = small_agent("dm_control/cartpole-swingup-v0", action_repeat=10).learn(200)
    rows = replay_of(agent).ring.rows
    assert (rows.position.max(), rows.terminated.any(), agent.updates) == (100, False, 96)


def test_keyword_arguments_reach_the_env_and_softac_eval(tmp_path):
    kwargs = {"g": 3.5, "max_episode_steps": 20}
    agent = small_agent(env_kwargs=kwargs, run_dir=tmp_path)
    command = [sys.executable, "-m", "softac", "eval", tmp_path, "--json"]
    assert json.loads(subprocess.check_output(command))["returns"] == agent.evaluate().returns
    assert agent.evaluate(1).lengths == [20]
    assert small_agent(f"{__file__}:Clock", env_kwargs={"length": 3}).evaluate(1).mean == 3


@pytest.mark.parametrize(
    ("env", "given", "message"),
    [
        ("Pendulum-v1", {"env_kwargs": {"gravity": 1}}, "'gravity'.*Check env_kwargs"),
        (Clock, {"env_kwargs": {"size": 1}}, "'size'.*Check env_kwargs"),
        (Clock(), {"env_kwargs": {"length": 1}}, "built already"),
        (Clock(), {"num_envs": 2}, "never cloned"),
        (partial(lambda env: env, Clock()), {"num_envs": 2}, "a new env at each call"),
        (SyncVectorEnv([Clock] * 2), {"num_envs": 3}, "no effect on a vector env"),
        (Clock, {"num_envs": 4, "buffer_size": 8}, "at least 12"),
        (Clock, {"hindsight": 0.5}, "compute_reward"),
    ],
)
def test_settings_that_the_source_cannot_follow_are_refused(env, given, message):
    with pytest.raises(SoftacError, match=message):
        softac.SAC(env, **given)


@pytest.mark.parametrize("name", ["NormalizeObservation", "NormalizeReward"])
def test_a_normalising_wrapper_is_refused_wherever_it_is(name):
    def single():
        return gymnasium.wrappers.TimeLimit(getattr(gymnasium.wrappers, name)(Clock()), 9)

    outside = getattr(gymnasium.wrappers.vector, name)(SyncVectorEnv([Clock] * 2))
    for env in (single, SyncVectorEnv([single] * 2), outside):
        with pytest.raises(SoftacError, match=f"{name} keeps running statistics"):
            softac.SAC(env)

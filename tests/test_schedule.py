"""Nothing but the seed and the settings decides a run."""

import gc
import subprocess
import sys
from pathlib import Path

import gymnasium
import jax
import numpy as np
import pytest
from tiny import Clock, fingerprint, small_agent

import softac


def test_the_same_seed_gives_the_same_bits_however_the_run_is_split(preset):
    def agent(seed):
        return softac.SAC("Pendulum-v1", preset=preset, seed=seed, warmup_steps=200)

    whole = fingerprint(agent(3).learn(900))
    assert fingerprint(agent(3).learn(317).learn(583)) == whole
    assert fingerprint(agent(4).learn(900)) != whole


def test_another_process_gives_the_same_bits():
    program = "from tiny import *; print(fingerprint(small_agent().learn(400)).hex())"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parent)
    assert printed.decode().strip() == fingerprint(small_agent().learn(400)).hex()


@pytest.mark.parametrize("sampling", ["recent", "prioritized"])
def test_looking_at_an_agent_does_not_change_its_run(sampling, tmp_path):
    run = {"run_dir": tmp_path, "log_every": 70, "eval_every": 150, "eval_episodes": 1}
    watched = small_agent(sampling=sampling, **run)
    for steps in (1, 0, 130, 1, 268):
        watched.learn(steps).evaluate(1)
        watched.policy.act(np.zeros(3), deterministic=False)
    assert fingerprint(watched) == fingerprint(small_agent(sampling=sampling).learn(400))


def test_an_env_that_reuses_its_array_trains_like_one_that_copies(preset):
    def pendulum(hand_over):
        env = gymnasium.make("Pendulum-v1")
        return gymnasium.wrappers.TransformObservation(env, hand_over, env.observation_space)

    shared = np.zeros(3)

    def reuse(observation):
        shared[:] = observation
        return shared

    reusing, copying = (small_agent(pendulum(f), preset=preset) for f in (reuse, np.copy))
    assert fingerprint(reusing.learn(500)) == fingerprint(copying.learn(500))


def test_a_program_that_turned_on_float64_in_jax_can_train():
    with jax.enable_x64():
        agent = small_agent().learn(200)
        assert np.isfinite(agent.q_values(np.zeros(3), [0.0]))
    assert agent.updates == 96


@pytest.mark.parametrize(("ratio", "updates"), [(1, 288), (0.25, 64), (40, 12_000)])
def test_updates_come_in_whole_chunks_at_the_ratio(ratio, updates):
    agent = small_agent(updates_per_step=ratio)
    assert agent.learn(100).updates == 0
    assert (agent.learn(300).steps, agent.updates) == (400, updates)


@pytest.mark.parametrize(("time_limit", "warmup"), [(50, 1_000), (300, 1_500), (2_000, 5_000)])
def test_the_automatic_warmup_follows_the_time_limit(time_limit, warmup):
    declared = gymnasium.make("Pendulum-v1", max_episode_steps=time_limit)
    for env in (declared, Clock(length=time_limit)):
        agent = small_agent(env, warmup_steps="auto")
        assert (agent.learn(warmup + 31).updates, agent.learn(1).updates) == (0, 32)


def test_updates_can_start_while_the_warmup_goes_on():
    early, late = Clock(), Clock()
    assert small_agent(early, warmup_steps=300, updates_from=100).learn(300).updates == 192
    assert small_agent(late, warmup_steps=300).learn(300).updates == 0
    np.testing.assert_array_equal(early.actions, late.actions)


def test_memory_is_flat_once_the_replay_is_full():
    agent = small_agent(buffer_size=500)

    def held_after(chunks):
        agent.learn(32 * chunks)
        gc.collect()
        return sys.getallocatedblocks(), len(jax.live_arrays())

    early, late = held_after(800), held_after(400)  # JAX's bounded caches fill in the first
    assert late[0] - early[0] < 400  # less than one object for each chunk
    assert late[1] == early[1]

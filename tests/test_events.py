"""What TensorBoard's own readers make of a run folder, and the success rates in it."""

import shutil
import threading

import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from tensorboard.backend.event_processing import plugin_event_accumulator
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tiny import Clock, small_agent
from using import metrics

import softac

RETURN = "rollout/ep_rew_mean"
LOGGED = {"log_every": 50, "eval_every": 0}
WARMING_UP = {"warmup_steps": 10**6}  # so that nothing is compiled


def curve(folder, tag):
    """With no purging, so that a repeated step would show."""
    reader = EventAccumulator(str(folder), purge_orphaned_data=False).Reload()
    return [(event.step, event.value) for event in reader.Scalars(tag)]


def column(folder, name):
    rows = metrics(folder)
    return [(int(row["steps"]), float(np.float32(row[name]))) for row in rows if row[name]]


def test_tensorboard_reads_the_metrics_under_stable_baselines3s_tags(tmp_path):
    agent = small_agent(Clock, run_dir=tmp_path, log_every=50, eval_every=100).learn(200)
    for tag, name in {
        RETURN: "episode_return",
        "rollout/ep_len_mean": "episode_length",
        "eval/mean_reward": "eval_return",
        "train/critic_loss": "critic_loss",
        "train/actor_loss": "actor_loss",
        "train/ent_coef": "temperature",
    }.items():
        assert curve(tmp_path, tag) == column(tmp_path, name) != []
    assert curve(tmp_path, "train/n_updates")[-1] == (200, agent.updates)
    rates = [steps / seconds for steps, seconds in column(tmp_path, "seconds")]
    assert [rate for _, rate in curve(tmp_path, "time/fps")] == pytest.approx(rates)


def test_after_a_kill_there_is_one_curve_even_in_an_open_tensorboard(tmp_path):
    def copy_as_a_kill_would_leave_it(status):
        if status.steps == 120:
            agent.save(tmp_path / "whole")
        if status.steps == 260:
            shutil.copytree(tmp_path / "whole", killed)

    killed = tmp_path / "killed"
    agent = small_agent(Clock, run_dir=tmp_path / "whole", **LOGGED, **WARMING_UP)
    agent.learn(260, copy_as_a_kill_would_leave_it)
    with next(killed.glob("events.*")).open("ab") as file:
        file.write(b"\x40\0\0")  # the start of a record
    watching = plugin_event_accumulator.EventAccumulator(str(killed)).Reload()
    assert watching.Tensors(RETURN)[-1].step == 250

    for total, steps in [(180, [50, 100, 150, 180]), (220, [50, 100, 150, 180, 200, 220])]:
        softac.SAC.load(killed, Clock).learn_until(total)
        assert curve(killed, RETURN) == [(step, 5) for step in steps]
        assert [event.step for event in watching.Reload().Tensors(RETURN)] == steps


def test_a_saved_copy_and_a_new_run_dir_have_the_whole_curve(tmp_path):
    first, copy, new, changed = (tmp_path / name for name in "abcd")
    agent = small_agent(Clock, run_dir=first, **LOGGED, **WARMING_UP)
    for _ in range(3):
        agent.learn(50).save(copy)
    softac.SAC.load(copy, Clock, run_dir=new).learn(50)
    assert curve(copy, RETURN) == curve(first, RETURN) == [(50, 5), (100, 5), (150, 5)]
    assert curve(new, RETURN) == [*curve(first, RETURN), (200, 5)]

    softac.SAC.load(copy, Clock, run_dir=changed, gamma=0.5).learn(50)
    [(_, seconds)] = column(changed, "seconds")
    assert curve(changed, "time/fps") == [(200, pytest.approx(50 / seconds))]


def test_logging_keeps_no_thread_or_file_open(tmp_path):
    threads = set(threading.enumerate())
    agent = small_agent(Clock, run_dir=tmp_path, **LOGGED, **WARMING_UP)
    agent.learn(100)
    assert set(threading.enumerate()) <= threads
    assert [file for file in psutil.Process().open_files() if str(tmp_path) in file.path] == []


class Reporting(gymnasium.Wrapper):
    """Every fourth episode ends in success. Before its end, each one claims success."""

    def __init__(self, key="is_success", failure=None):
        super().__init__(Clock())
        self.key, self.failure, self.episodes = key, failure, 0

    def reset(self, **arguments):
        return self.env.reset(**arguments)[0], {self.key: True}

    def step(self, action):
        *answer, truncated, _ = self.env.step(action)
        self.episodes += truncated
        if truncated and self.episodes % 4:
            return *answer, truncated, {} if self.failure is None else {self.key: self.failure}
        return *answer, truncated, {self.key: True}


@pytest.mark.parametrize(
    "make",
    [
        lambda: Reporting("is_success", np.float32(0)),
        lambda: Reporting("success", False),
        lambda: Reporting("success", "not a flag"),
        *(
            lambda mode=mode: SyncVectorEnv([Reporting] * 2, autoreset_mode=mode)
            for mode in AutoresetMode
        ),
    ],
    ids=["number", "flag", "text", *(mode.name for mode in AutoresetMode)],
)
def test_the_success_rate_is_that_of_the_episodes_last_steps(make, tmp_path):
    agent = small_agent(make, run_dir=tmp_path, eval_episodes=8, **WARMING_UP).learn(110)
    for tag, name, rate in [
        ("rollout/success_rate", "success_rate", 0.2),
        ("eval/success_rate", "eval_success_rate", 0.25),
    ]:
        assert curve(tmp_path, tag) == column(tmp_path, name) == [(110, pytest.approx(rate))]
    assert agent.evaluate(8).success_rate == 0.25


def test_successes_are_resumed_and_are_absent_unless_reported(tmp_path):
    small_agent(Reporting, run_dir=tmp_path / "a", eval_every=0, **WARMING_UP).learn(20)
    softac.SAC.load(tmp_path / "a", Clock).learn(5)
    assert column(tmp_path / "a", "success_rate") == [(20, 0.25), (25, pytest.approx(0.2))]
    silent = small_agent(Clock, run_dir=tmp_path / "b", **WARMING_UP).learn(20)
    assert column(tmp_path / "b", "success_rate") == []
    assert silent.evaluate(1).success_rate is None

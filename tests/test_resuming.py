"""A run that is saved and loaded goes on as if it never had been."""

import json
import os
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import resumable
from gymnasium.spaces import Box, Dict
from own_trunk import gated
from resumable import FIRST, RUNS, SECOND, digest
from tiny import Clock, Sampler, fingerprint, replay_of, small_agent
from using import contents, metrics

import softac
from softac import SoftacError

STORED = Path(__file__).parent / "stored"
pytestmark = pytest.mark.filterwarnings("error:The resume is approximate")


def untimed_metrics(folder):
    return [row | {"seconds": None} for row in metrics(folder)]


@pytest.mark.parametrize("names", [list(RUNS)[::2], list(RUNS)[1::2]], ids=["even", "odd"])
def test_a_run_split_across_processes_has_the_bits_of_a_whole_one(names, tmp_path):
    expected = {}
    for name in names:
        with resumable.start(name) as agent:
            agent.learn(FIRST).evaluate(1)
            agent.save(tmp_path / name)
            assert agent.updates > 0
        with resumable.start(name) as whole:
            expected[name] = digest(whole.learn(FIRST + SECOND))
    printed = subprocess.check_output([sys.executable, resumable.__file__, tmp_path], text=True)
    assert dict(line.split() for line in printed.splitlines()) == expected


def test_saving_at_any_step_and_into_one_folder_changes_nothing(tmp_path):
    """At the start, in the warm-up, at an episode's end, and after the ring has wrapped."""
    settings = {"buffer_size": 150, "env_kwargs": {"max_episode_steps": 40}}
    agent = small_agent(**settings)
    for steps in (0, 1, 39, 93, 31, 136):
        agent.learn(steps).save(tmp_path)
        agent = softac.SAC.load(tmp_path)
    assert digest(agent.learn(50)) == digest(small_agent(**settings).learn(350))


@pytest.mark.skipif(not find_spec("dm_control"), reason="pip cannot install it as a dependency")
def test_an_env_with_a_legacy_generator_is_rewound(tmp_path):
    env = "dm_control/cartpole-swingup-v0"
    agent = small_agent(env, env_kwargs={"max_episode_steps": 20}).learn(50)
    agent.save(tmp_path)
    assert digest(softac.SAC.load(tmp_path).learn(40)) == digest(agent.learn(40))


class Unseeded(Clock):
    """Draws from a generator that it never seeds."""

    def reset(self, *, seed=None, options=None):
        self.observe = lambda t: self.np_random.random(1)
        return super().reset()


@pytest.mark.parametrize("steps", [3, 8])
def test_an_env_that_ignores_its_seed_is_rewound(steps, tmp_path):
    agent = small_agent(Unseeded).learn(steps)
    agent.save(tmp_path)
    assert digest(softac.SAC.load(tmp_path, Unseeded).learn(9)) == digest(agent.learn(9))


def test_a_run_in_many_simulators_goes_on_in_one_plant(tmp_path):
    small_agent(num_envs=2, env_kwargs={"g": 9.0}).learn(10).save(tmp_path)
    spaces = softac.Spaces(Box(-8, 8, (3,)), Box(-2, 2))
    with pytest.raises(SoftacError, match="keep_replay=False"):
        softac.SAC.load(tmp_path, spaces)
    agent = softac.SAC.load(tmp_path, spaces, keep_replay=False)
    agent.act([1, 0, 0])
    agent.observe([1, 0, 0], 0, False, False)
    assert agent.steps == 11


class Drifting(Clock):
    """Its state outlives its episodes."""

    def __init__(self):
        self.wear = 0
        super().__init__(observe=lambda t: np.array([float(self.wear)]))

    def step(self, action):
        self.wear += 1
        return super().step(action)


@pytest.mark.parametrize(
    ("make", "cause"), [(Clock, "that it built"), (lambda: Drifting, "another")]
)
def test_an_env_that_cannot_be_rewound_makes_the_resume_approximate(make, cause, tmp_path):
    small_agent(make()).learn(12).save(tmp_path)
    env = make()
    with pytest.warns(UserWarning, match=f"approximate.*{cause}"):
        agent = softac.SAC.load(tmp_path, env)
    assert getattr(env, "actions", []) == []  # an instance may be hardware
    assert replay_of(agent.learn(1)).ring.rows.number[12:17].tolist() == [11, 12, 0, 13, 0]


class Signalling(Clock):
    def __init__(self, at=None, number=None):
        super().__init__(reward=lambda t, action: float(action[0]))
        self.at, self.number = at, number

    def step(self, action):
        if len(self.actions) == self.at:
            os.kill(os.getpid(), self.number) if self.number else {}["broken"]
        return super().step(action)


@pytest.mark.parametrize(
    ("number", "error"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_saves_first_and_the_run_goes_on_exactly(number, error, tmp_path):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    run = {"log_every": 50, "eval_every": 100, "eval_episodes": 1}
    with pytest.raises(error):
        small_agent(lambda: Signalling(172, number), run_dir=tmp_path / "a", **run).learn(300)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    agent = softac.SAC.load(tmp_path / "a", Signalling)
    assert agent.steps == 173
    whole = small_agent(Signalling, run_dir=tmp_path / "b", **run).learn(300)
    assert digest(agent.learn_until()) == digest(whole)
    assert untimed_metrics(tmp_path / "a") == untimed_metrics(tmp_path / "b")


def test_an_error_in_the_env_saves_first(tmp_path):
    with pytest.raises(KeyError):
        small_agent(lambda: Signalling(172), run_dir=tmp_path).learn(300)
    assert softac.SAC.load(tmp_path, Signalling).steps == 172


def test_after_a_kill_no_row_of_the_metrics_is_lost_or_repeated(tmp_path):
    def copy_as_a_kill_would_leave_it(status):
        if status.steps == 160:
            agent.save(tmp_path / "whole")
        if status.steps == 260:
            shutil.copytree(tmp_path / "whole", tmp_path / "killed")

    agent = small_agent(run_dir=tmp_path / "whole", log_every=50, eval_every=0)
    agent.learn(300, copy_as_a_kill_would_leave_it)
    with (tmp_path / "killed" / "metrics.csv").open("a") as file:
        file.write("30")  # half a row
    assert softac.SAC.load(tmp_path / "killed").learn_until().steps == 300
    assert untimed_metrics(tmp_path / "killed") == untimed_metrics(tmp_path / "whole")


def test_checkpoints_are_periodic(tmp_path, monkeypatch):
    monkeypatch.setattr("softac.runs.run.SAVING_SHARE", 1e9)
    agent, found = small_agent(run_dir=tmp_path, checkpoint_seconds=1e-9), []
    agent.learn(4, lambda _: found.append(softac.SAC.load(tmp_path).steps))
    assert found == [1, 2, 3, 3]


def test_two_agents_cannot_train_into_one_folder(tmp_path):
    def intrude(status):
        with pytest.raises(SoftacError, match="Another agent is training"):
            softac.SAC.load(tmp_path).learn(1)

    first = small_agent(run_dir=tmp_path, eval_every=0).learn(2, intrude)
    softac.SAC.load(tmp_path).learn(1)
    before = contents(tmp_path)
    for refused in (lambda: first.learn(1), lambda: first.save(tmp_path)):
        with pytest.raises(SoftacError, match="has saved in"):
            refused()
    with pytest.raises(SoftacError, match="already holds a run"):
        small_agent().save(tmp_path)
    assert contents(tmp_path) == before


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    return folder, fingerprint(small_agent(run_dir=folder, eval_every=0).learn(200))


@pytest.mark.parametrize(
    ("changes", "held", "updates"),
    [
        ({"gamma": 0.9, "updates_per_step": 2}, 328, 96 + 256),
        ({"env_kwargs": {"g": 5.0}, "buffer_size": 50}, 48, 96 + 128),
        ({"keep_replay": False, "num_envs": 2, "warmup_steps": 64}, 128, 96 + 64),
    ],
)
def test_a_changed_run_goes_on_in_a_new_folder(trained, changes, held, updates, tmp_path):
    folder, weights = trained
    before = contents(folder)
    agent = softac.SAC.load(folder, run_dir=tmp_path, **changes)
    assert fingerprint(agent) == weights
    agent.learn(128)
    assert (agent.steps, agent.updates) == (328, updates)
    assert replay_of(agent).ring.size in (held, held + 1)
    assert digest(softac.SAC.load(tmp_path)) == digest(agent)
    softac.SAC.load(folder, **changes).learn(1)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actor_layers": (8,)}, "actor_layers cannot change"),
        ({"history": 2}, "history cannot change"),
        ({"trunk": gated}, "must go on with it"),
        ({"num_envs": 2}, "keep_replay=False"),
        ({"gama": 0.9}, "Did you mean 'gamma'"),
        ({"env": "MountainCarContinuous-v0"}, r"observation is numbers of shape \(3,\).*\(2,\)"),
        ({"env": lambda: Sampler(Box(-1, 1, (3,)), Box(-3, 3))}, "from -2. to 2., but"),
    ],
)
def test_what_cannot_go_on_is_refused(trained, changes, message):
    with pytest.raises(SoftacError, match=message):
        softac.SAC.load(trained[0], **changes)


def test_loading_builds_only_plain_ids_and_wants_functions_again(tmp_path):
    env = f"{resumable.__file__}:pictures"
    agent = small_agent(env, trunk=gated, warmup_policy=lambda seen: [0.5]).learn(5)
    agent.save(tmp_path)
    given = {"env": env, "trunk": gated, "warmup_policy": lambda seen: [0.5]}
    for name in given:
        with pytest.raises(SoftacError, match=f"(?i)pass.*{name}"):
            softac.SAC.load(tmp_path, **{key: given[key] for key in given if key != name})
    with pytest.raises(SoftacError, match="computes something else"):
        softac.SAC.load(tmp_path, **given | {"trunk": lambda *a: -gated(*a)})
    assert digest(softac.SAC.load(tmp_path, **given).learn(5)) == digest(agent.learn(5))


def test_the_order_of_an_envs_keys_is_free(tmp_path):
    parts = [("b", Box(0, 1)), ("a", Box(5, 9, (2,)))]
    agent = small_agent(Sampler(Dict(parts), Dict(parts)))
    agent.save(tmp_path)
    loaded = softac.SAC.load(tmp_path, Sampler(Dict(parts[::-1]), Dict(parts[::-1])))
    seen = {"a": [6, 7], "b": [0.2]}
    np.testing.assert_equal(loaded.learn(3).policy.act(seen), agent.policy.act(seen))


def test_a_plant_is_saved_when_it_is_closed(tmp_path):
    spaces = softac.Spaces(Box(0, 9), Box(0, 1))
    with small_agent(spaces, run_dir=tmp_path) as agent:
        agent.act([1])
        agent.observe([2], 0, False, False)
    with pytest.warns(UserWarning, match="approximate"):
        assert softac.SAC.load(tmp_path, spaces).steps == 1


def test_the_command_resumes_to_a_new_total(trained, tmp_path):
    def resume(*flags):
        command = [sys.executable, "-m", "softac", "resume", tmp_path / "moved", *flags]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    shutil.copytree(trained[0], tmp_path / "moved")
    refused = resume("--gamma", "0.9")
    assert (refused.returncode, "--run-dir" in refused.stderr) == (2, True)
    assert resume("--steps", "300").returncode == 0
    assert digest(softac.SAC.load(tmp_path / "moved")) == digest(small_agent().learn(300))


# Another machine's arithmetic may take the env another way.
@pytest.mark.filterwarnings("ignore:The resume is approximate")
def test_a_run_of_format_version_1_still_opens_whole(tmp_path):
    expected = json.loads((STORED / "run-v1.json").read_text())
    shutil.copytree(STORED / "run-v1", tmp_path / "run")
    agent = softac.SAC.load(tmp_path / "run")
    action = agent.policy.controller().act(expected["observation"])
    np.testing.assert_allclose(action, expected["action"], atol=1e-5)
    assert digest(agent) == expected["digest"]
    assert replay_of(agent).demonstrations.size == expected["demonstrations"]
    assert agent.learn(30).updates > expected["updates"]

import json

import numpy as np
import pytest
from tiny import Clock, fingerprint, small_agent
from using import contents, metrics

import softac
from softac import SoftacError


def test_without_a_run_dir_nothing_is_written_or_printed(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    small_agent().learn(200).evaluate(1)
    assert (contents(tmp_path), *capfd.readouterr()) == ({}, "", "")


def test_a_run_folder_holds_the_run(tmp_path):
    agent = small_agent(run_dir=tmp_path, log_every=200, eval_every=300, eval_episodes=2).learn(650)
    names = "best.safetensors checkpoint config.json latest.safetensors metrics.csv versions.json"
    names += " events.out.tfevents.softac.00000000"
    assert {path.name for path in tmp_path.iterdir()} == set(names.split())
    assert json.loads((tmp_path / "versions.json").read_text())["numpy"] == np.__version__
    assert softac.load_policy(tmp_path).act([1, 0, 0]) == agent.policy.act([1, 0, 0])

    rows = metrics(tmp_path)
    assert [int(row["steps"]) for row in rows] == [200, 300, 400, 600, 650]
    assert [int(row["steps"]) for row in rows if row["eval_return"]] == [300, 600, 650]
    assert float(rows[-1]["eval_return"]) == agent.evaluate(2).mean
    absent = ("discrete", "success", "eval_success")
    cells = [cell for name, cell in rows[-1].items() if not name.startswith(absent)]
    assert all(np.isfinite(float(cell)) for cell in cells)


def test_metrics_are_in_the_envs_units(tmp_path):
    small_agent(Clock(reward=lambda t, action: 1e6), run_dir=tmp_path, temperature=3).learn(200)
    row = metrics(tmp_path)[-1]
    found = [float(row[name]) for name in ("episode_return", "episode_length", "temperature")]
    assert found == pytest.approx([5e6, 5, 3])


def test_the_saved_config_is_resolved_and_reproduces_the_run(tmp_path):
    first = small_agent(run_dir=tmp_path, seed=5, gamma=0.9, warmup_steps="auto").learn(1_100)
    config = json.loads((tmp_path / "config.json").read_text())
    assert config["precision"] in ("float32", "bfloat16")
    assert config["warmup_steps"] == 1_000
    assert fingerprint(softac.SAC(**config).learn(1_100)) == fingerprint(first)


@pytest.mark.parametrize("judged_by", ["evaluation", "training"])
def test_the_best_policy_is_the_one_that_scored_best(judged_by, tmp_path):
    pay = [9.0]
    paying = Clock(reward=lambda t, action: pay[0])
    envs = {"env": paying} if judged_by == "training" else {"env": Clock(), "eval_env": paying}
    agent, actions = small_agent(**envs, run_dir=tmp_path), {}
    for pay[0] in (9.0, 1.0, 3.0, 2.0):  # the 9 falls in the warm-up
        actions[pay[0]] = agent.learn(100).policy.act([1])
    assert softac.load_policy(tmp_path, best=True).act([1]) == actions[3.0] != actions[2.0]
    assert softac.load_policy(tmp_path).act([1]) == actions[2.0]


def test_an_existing_run_is_never_overwritten(tmp_path):
    small_agent(run_dir=tmp_path).learn(10)
    before = contents(tmp_path)
    with pytest.raises(SoftacError, match="already holds a run"):
        small_agent(run_dir=tmp_path)
    with pytest.raises(SoftacError, match="Cannot write"):
        small_agent(run_dir=tmp_path / "config.json")
    assert contents(tmp_path) == before


def test_a_refused_agent_leaves_no_folder(tmp_path):
    with pytest.raises(SoftacError):
        small_agent(run_dir=tmp_path / "run", buffer_size=1e13)
    with pytest.raises(SoftacError, match=r"no effect .* with a lone env instance"):
        small_agent(Clock(), run_dir=tmp_path / "run", eval_every=10)
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_an_interruption_saves_the_latest_policy(error, tmp_path):
    def reward(t, action):
        if t == 250:
            raise error
        return 1.0

    agent = small_agent(Clock(length=1_000, reward=reward), run_dir=tmp_path)
    with pytest.raises(error):
        agent.learn(500)
    assert agent.updates == 128
    assert softac.load_policy(tmp_path).act([1]) == agent.policy.act([1])

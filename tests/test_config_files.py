import json
from dataclasses import replace

import pytest
import tiny
import tomli_w
from using import invoke

from softac.core.config_file import over_file, spelled_for_toml
from softac.core.presets import PRESETS, make_config
from softac.runs.folder import config_record

CLEAN = 'env = "Pendulum-v1"\nsteps = 1000000\nbuffer_size = 100000\nactor_layers = [8, 8]\n'


def test_flags_override_the_file_and_the_file_the_preset(tmp_path):
    file, run = tmp_path / "mine.toml", tmp_path / "run"
    file.write_text(
        'env = "Pendulum-v1"\npreset = "spinningup"\nsteps = 3\ngamma = 0.5\ntau = 0.5\n'
        'updates_from = "none"\nactor_norm = "none"\neval_episodes = 1\n'
    )
    assert invoke("train", "--config", file, "--tau", 0.25, "--run-dir", run).exit_code == 0
    saved = json.loads((run / "config.json").read_text())
    expected = {"batch_size": 100, "gamma": 0.5, "tau": 0.25, "updates_from": None}
    assert {name: saved[name] for name in expected} == expected

    file.write_text('preset = "spinningup"\nsteps = 5\ngamma = 0.75\n')
    assert invoke("resume", run, "--config", file, "--run-dir", tmp_path / "on").exit_code == 0
    assert json.loads((tmp_path / "on/config.json").read_text())["gamma"] == 0.75
    assert (tmp_path / "on/metrics.csv").read_text().splitlines()[-1].startswith("5,")
    file.write_text('preset = "tqc"\n')
    assert "must keep it" in invoke("resume", run, "--config", file).stderr


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_survives_both_forms(name, tmp_path):
    config = replace(PRESETS[name], env_kwargs={"mode": None, "g": [1, 2]})
    record = config_record("Pendulum-v1", name, config)
    (tmp_path / "a.json").write_text(json.dumps(record))
    (tmp_path / "a.toml").write_text(
        tomli_w.dumps({key: spelled_for_toml(value) for key, value in record.items()})
    )
    for file in tmp_path.iterdir():
        values = over_file(file, {})
        assert values.pop("env") == "Pendulum-v1"
        assert make_config(values.pop("preset"), values) == config


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("1000000", "1e6").replace("100000", "100_000").replace("8,", "8.0,"),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(saved, tmp_path):
    (tmp_path / "a.toml").write_bytes(saved.encode())
    clean = {"env": "Pendulum-v1", "steps": 10**6, "buffer_size": 10**5, "actor_layers": (8, 8)}
    assert repr(over_file(tmp_path / "a.toml", {})) == repr(clean)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"tau = 0.1\ngamma = 0,9\n", "gamma = 0,9"),
        (b"gamma =", "gamma ="),
        (b"gama = 0.9", "'gama'. Did you mean 'gamma'"),
        (b'gamma = "0.9"', "gamma must be"),
        (b'gamma = "none"', "gamma must be"),
        (b"steps = 1.5", "steps must be"),
        (b"env_kwargs = 'g'", "env_kwargs must be"),
        (b"[sac]\ngamma = 0.9", "no table 'sac'"),
        ("gamma = 0.9".encode("utf-16"), "not UTF-8"),
        (None, "No such file"),
    ],
)
@pytest.mark.parametrize("command", ["train", "resume", "sweep", "tune --trials 1"])
def test_a_bad_file_is_named_with_its_key(command, content, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if content is not None:
        (tmp_path / "bad.toml").write_bytes(content)
    result = invoke(*command.split(), "Pendulum-v1", "--config", "bad.toml")
    assert (result.exit_code, "bad.toml" in result.stderr) == (2, True)
    assert message in result.stderr


@pytest.mark.parametrize(
    "line",
    [
        "env = 'mine.py:f'",
        "env = 'mine:Id-v0'",
        "trunk = 'mine.py:f'",
        "warmup_policy = 'mine.py:f'",
    ],
)
def test_a_file_runs_no_code_on_its_own_word(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text("open('ran', 'w').close()")
    (tmp_path / "a.toml").write_text(line)
    env = [] if line.startswith("env") else ["Pendulum-v1"]
    for command in ("train", "sweep"):
        result = invoke(command, *env, "--config", "a.toml")
        assert (result.exit_code, "names code" in result.stderr) == (2, True)
    assert not (tmp_path / "ran").exists()
    name, typed = line.split()[0], f"{tiny.__file__}:Clock"
    assert over_file("a.toml", {name: typed}) == {name: typed}

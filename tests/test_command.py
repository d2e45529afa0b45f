import io
import json
import re
import subprocess
import sys
from unittest.mock import Mock

import pytest
import tiny
from using import invoke

from softac.core.config import SETTINGS
from softac.core.presets import PRESETS
from softac.runs import evaluation


def test_one_command_solves_pendulum(tmp_path):
    command = [sys.executable, "-m", "softac", "train", "Pendulum-v1", "--steps", "6000"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    evaluation, run = done.stdout.splitlines()
    assert re.fullmatch(
        r"6,000/6,000 steps, +[\d.]+ steps/s, return -[\d.]+, 00:00 left",
        done.stderr.splitlines()[-1],
    )
    folder = tmp_path / run.removeprefix("Run: ")
    assert invoke("eval", folder).stdout.strip() == evaluation

    result = json.loads(invoke("eval", folder, "--best", "--episodes", 100, "--json").stdout)
    assert (sorted(result), len(result["returns"])) == (["mean", "returns", "std"], 100)
    assert result["mean"] > -200


@pytest.mark.parametrize("eval_every", [0, 20_000])
def test_the_last_policy_is_evaluated_once(tmp_path, monkeypatch, eval_every):
    evaluate = Mock(wraps=evaluation.evaluate)
    for module in ("softac.sac", "softac.runs.recorder"):
        monkeypatch.setattr(f"{module}.evaluate", evaluate)
    flags = "--steps", 20, "--eval-every", eval_every, "--run-dir", tmp_path
    assert "over 10 episodes" in invoke("train", "Pendulum-v1", *flags).stdout
    assert evaluate.call_count == 1


def test_a_terminal_gets_a_bar(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    tiny.small_agent(tiny.Clock(), progress=True).learn(50)
    assert re.search(r"\r100%\|.*\| 50/50 steps, .* steps/s, return 5, ", terminal.getvalue())


def test_flags_reach_the_config(tmp_path):
    flags = "--preset classic --seed 2 --buffer-size 1e4 --warmup-steps 1_000 --actor-layers 8,9"
    flags += " --critic-layers 7 --normalize-rewards --no-progress --action-bounds -1,1.5"
    result = invoke("train", "Pendulum-v1", "--steps", "1e1", "--run-dir", tmp_path, *flags.split())
    config = json.loads((tmp_path / "config.json").read_text())
    expected = {
        "seed": 2,
        "buffer_size": 10_000,
        "warmup_steps": 1_000,
        "actor_layers": [8, 9],
        "critic_layers": [7],
        "normalize_rewards": True,
        "normalize_observations": False,
        "action_bounds": [-1, 1.5],
        "batch_size": 256,
    }
    assert {name: config[name] for name in expected} == expected
    assert (result.exit_code, result.stderr) == (0, "")


def test_help_lists_every_setting_and_imports_no_jax():
    command = [sys.executable, "-X", "importtime", "-m", "softac", "train", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"--{name.replace('_', '-')} " in done.stdout for name in SETTINGS)
    assert "| numpy" in re.sub(" +", " ", done.stderr)
    assert not re.search(r"\| +(jax|gymnasium|optuna|ray|matplotlib)$", done.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train Nope-v0", "Unknown env"),
        ("train Pendulum-v1 --gama 0.9", "--gamma"),
        ("train Pendulum-v1 --gamma 2", "gamma must be"),
        ("train Pendulum-v1 --gamma 0,9", "gamma must be"),
        ("train Pendulum-v1 --steps many", "--steps must be"),
        ("train CartPole-v1 --components 2", "continuous actions"),
        ("presets tqcc", "'tqc'"),
        ("eval nowhere", "no policy at nowhere"),
    ],
)
def test_a_refusal_is_one_message_and_exit_code_2(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = invoke(*arguments.split())
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert message in result.stderr


def test_presets_lists_them_and_prints_one_in_full():
    assert [line.split()[0] for line in invoke("presets").stdout.splitlines()] == list(PRESETS)
    lines = [line.split() for line in invoke("presets", "tqc").stdout.splitlines()[2:]]
    assert [line[0] for line in lines] == list(SETTINGS)
    assert ["num_critics", "5", "(classic:", "2)"] in lines


def test_eval_never_runs_code_that_a_file_names(tmp_path):
    env = f"{tiny.__file__}:Clock"
    assert invoke("train", env, "--steps", 10, "--run-dir", tmp_path).exit_code == 0
    refused = invoke("eval", tmp_path)
    assert (refused.exit_code, "--env" in refused.stderr) == (2, True)
    assert json.loads(invoke("eval", tmp_path, "--env", env, "--json").stdout)["mean"] == 5
    assert invoke("eval", tmp_path, "--env", "Pendulum-v1").exit_code == 2

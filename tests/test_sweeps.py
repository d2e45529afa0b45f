import json
import subprocess
import sys

import aiming
import numpy as np
import psutil
import pytest
import scipy.stats
from using import invoke, read_csv

import softac
from softac.experiments.basis import Basis
from softac.experiments.cores import _claim
from softac.experiments.home import Home
from softac.experiments.summaries import summarise
from softac.experiments.tables import write_csv

needs_pinning = pytest.mark.skipif(sys.platform != "linux", reason="needs pinning")


@needs_pinning
def test_a_killed_sweep_finishes_what_is_left_with_the_bits_of_a_run_alone(tmp_path):
    (config, visits), folder = aiming.write_config(tmp_path, hang=2), tmp_path / "sweep"
    arguments = ["sweep", "--seeds", 0, 1, 2, aiming.ENV, "--config", config, "--run-dir", folder]
    aiming.kill_when_hanging([*arguments, "--workers", 1], visits, hang=2)
    assert [path.parent.name for path in folder.glob("*/scores.json")] == ["seed_0"]

    again = aiming.command(*arguments, first="import sys; sys.modules['jax'] = None")
    done = subprocess.run(again, stdout=subprocess.PIPE, text=True, check=True)
    later = aiming.visitors(visits)[2:]
    assert [len(cores) for _, *cores in later] == [1, 1]
    assert len({pid for pid, _ in later}) == min(len(psutil.Process().cpu_affinity()), 2)

    returns = [float(run["return"]) for run in read_csv(folder / "runs.csv")]
    (summary,) = read_csv(folder / "results.csv")
    assert len(set(returns)) == 3
    assert float(summary["mean"]) == pytest.approx(np.mean(returns))
    assert f"{np.mean(returns):.6g}" in done.stdout

    alone = aiming.train_alone(aiming.ENV, folder / "seed_1", tmp_path / "alone")
    assert (folder / "seed_1/latest.safetensors").read_bytes() == alone

    other = invoke(*arguments, "--gamma", 0.5)
    assert other.exit_code == 2
    assert "a different sweep, with gamma unset and not gamma=0.5" in other.stderr


def test_runs_that_fail_or_crash_leave_the_rest_and_values_stay_text(tmp_path):
    config, folder = aiming.write_config(tmp_path)[0], tmp_path / "sweep"
    faults = 'env-kwargs={"fault": "/../../=1,2"}, {"fault": "crash"}, None'
    flags = ["--seeds=7", "--steps", 5, "--workers", 1, "--config", config, "--run-dir", folder]
    grids = ["--grid", faults, "--grid", "actor_layers=(16,)", "--grid", "preset=classic"]
    result = invoke("sweep", aiming.ENV, *flags, *grids)
    runs = read_csv(folder / "runs.csv")
    assert result.exit_code == 1
    assert [run["error"] for run in runs] == [
        "RuntimeError: /../../=1,2",
        "Its process died (exit code 3).",
        "",
    ]
    assert [row["failed"] for row in read_csv(folder / "results.csv")] == ["1", "1", "0"]
    assert [(folder / run["folder"]).resolve().parents[1] for run in runs] == [folder] * 3
    assert "Traceback" in (folder / runs[0]["folder"] / "output.log").read_text()
    saved = json.loads((folder / runs[2]["folder"] / "config.json").read_text())
    assert (saved["seed"], saved["actor_layers"], saved["env_kwargs"]) == (7, [16], None)


def test_workers_take_different_cores(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
    claims = [_claim([4, 9]) for _ in range(3)]
    assert [core for core, _ in claims] == [4, 9, 4]
    claims[1][1].release()
    assert _claim([4, 9])[0] == 9


HUGE = [f"--grid {name}={','.join(map(str, range(1, 200)))}" for name in ("n_step", "history")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (" ".join(HUGE), "118,803 runs"),
        ("--grid gama=0.9", "Did you mean 'gamma'"),
        ("--grid gamma=0.9,2", "gamma must be"),
        ("--grid gamma", "NAME=VALUES"),
        ("--grid gamma=0.9,0.90", "twice"),
        ("--grid gamma=0.9 --grid gamma=0.8", "twice"),
        ("--grid gamma=0.9 --gamma 0.8", "both set and in the grid"),
        ("--grid seed=1,2", "--seeds"),
        ("--grid preset=classic,crossq --tau 0.1", "At preset=crossq: tau has no effect"),
        ("--grid critic_layers=(8,8),(8,0)", "not (8, 0)"),
        ("--seeds 0 -1", "seed must be"),
        ("--seeds 1 1", "twice"),
        ("--seeds 1 --seed 2", "seed has no effect"),
        ("--workers 0", "workers must be"),
        ("--workers 1 --env-kwargs {'mass':1}", "Check env_kwargs"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_is_written(
    arguments, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    result = invoke("sweep", "Pendulum-v1", *arguments.split())
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert message in result.stderr


def test_python_only_mistakes_are_refused(tmp_path):
    for arguments, message in [
        ({"env": aiming.Aim()}, "never cloned"),
        ({"seeds": range(10**15)}, "10,000 values"),
        ({"grid": {"gamma": 0.9}}, "must be a list"),
    ]:
        with pytest.raises(softac.SoftacError, match=message):
            softac.sweep(**{"env": aiming.ENV, "run_dir": tmp_path, **arguments})
    (tmp_path / "config.json").touch()
    with pytest.raises(softac.SoftacError, match="other work"):
        softac.sweep(aiming.ENV, run_dir=tmp_path)


def test_the_default_folder_follows_the_arguments_and_the_envs_code(tmp_path):
    def folder(env, **settings):
        return Home(None, "sweep", Basis.of(env, settings, None, None, None, 3)).path

    file = tmp_path / "mine.py"
    file.write_text("one = 1")
    first = folder(f"{file}:Mine", gamma=0.9, tau=0.1)
    assert first == folder(f"{file}:Mine", tau=0.1, gamma=0.9) != folder(f"{file}:Mine", tau=0.1)
    file.write_text("one = 2")
    assert first != folder(f"{file}:Mine", gamma=0.9, tau=0.1)
    assert folder(lambda: aiming.Aim(hang=1)) != folder(lambda: aiming.Aim(hang=2))


@pytest.mark.parametrize("place", ["trunk", "warmup_policy", "grid", "demonstrations"])
def test_no_edited_input_is_given_the_old_results(tmp_path, place):
    file = tmp_path / ("shown.npz" if place == "demonstrations" else "mine.py")

    def folder(content):
        file.write_text(content)
        settings = {place: f"{file}:mine"} if place in ("trunk", "warmup_policy") else {}
        basis = Basis.of(
            aiming.ENV, settings, None, file if file.suffix == ".npz" else None, None, 3
        )
        grid = {"trunk": ["mlp", f"{file}:mine"]} if place == "grid" else {}
        return Home(None, "sweep", basis, grid=grid).path

    assert folder("one = 1") == folder("one = 1") != folder("one = 2")


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "softac.experiments.cluster", raising=False)
    for package in ("ray", "optuna"):
        monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(softac.SoftacError, match=r"softac\[ray\]"):
        softac.sweep(aiming.ENV, ray="no address", run_dir=tmp_path)
    with pytest.raises(softac.SoftacError, match=r"softac\[tune\]"):
        softac.tune(aiming.ENV, trials=1, run_dir=tmp_path)


def test_the_summary_agrees_with_scipy():
    scores = np.random.default_rng(0).exponential(size=30)
    summary = summarise(scores.tolist())
    statistics = {"mean": np.mean, "iqm": lambda x, axis=0: scipy.stats.trim_mean(x, 0.25, axis)}
    for name, statistic in statistics.items():
        low, high = scipy.stats.bootstrap(
            [scores], statistic, method="percentile", rng=1
        ).confidence_interval
        assert summary[name] == pytest.approx(statistic(scores))
        ours = summary[f"{name}_low"], summary[f"{name}_high"]
        assert ours == pytest.approx((low, high), abs=0.05 * (high - low))
    assert summarise([1.0])["mean_low"] is None


def test_a_spreadsheet_finds_no_formula_in_a_cell(tmp_path):
    write_csv(tmp_path / "table.csv", [{"a": "=1+1", "b": " @x", "c": -1.5, "d": 'x,"y"\n'}])
    assert read_csv(tmp_path / "table.csv") == [
        {"a": "'=1+1", "b": "' @x", "c": "-1.5", "d": 'x,"y"\n'}
    ]

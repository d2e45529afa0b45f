import inspect
import json
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from using import invoke

import softac
from softac import SoftacError
from softac.core.presets import make_config
from softac.experiments.curves import curves_of, find_runs, read_trace
from softac.experiments.plots import plot
from softac.runs.metrics import HEADER, as_lines


def write_run(root, returns, env="Env-v0", preset="default", **settings):
    folder = root / "deep" / str(len(list(root.glob("deep/*"))))
    folder.mkdir(parents=True)
    record = {"env": env, "preset": preset, **vars(make_config(preset, settings))}
    (folder / "config.json").write_text(json.dumps(record))
    rows = [
        {"steps": 10 * index, "seconds": index / 2, "episode_return": value}
        for index, value in enumerate(returns, 1)
    ]
    (folder / "metrics.csv").write_bytes(HEADER + as_lines(rows))
    return folder


def curves(*folders, x="steps"):
    return curves_of([read_trace(run, x, "episode_return") for run in find_runs(folders)])


def test_a_curve_is_the_mean_of_the_runs_that_have_come_so_far(tmp_path):
    write_run(tmp_path, [0, 2, 9], seed=0)
    running = write_run(tmp_path, [2, 6], seed=1, log_every=7, progress=True)
    with (running / "metrics.csv").open("a") as file:
        file.write("30,,,1.5,10")  # a row that is being written
    [curve] = curves(tmp_path, running)
    assert curve.x.tolist() == [10, 20, 30]
    assert (curve.mean.tolist(), curve.runs.tolist()) == ([1, 4, 9], [2, 2, 1])
    assert curve.interval.tolist() == [[0, 2, 9], [2, 6, 9]]
    assert curves(tmp_path, x="seconds")[0].x.tolist() == [0.5, 1, 1.5]


def test_an_older_run_is_not_credited_with_a_newer_setting(tmp_path):
    write_run(tmp_path, [1])
    config = write_run(tmp_path, [2]) / "config.json"
    record = json.loads(config.read_text())
    del record["policy_average"]
    config.write_text(json.dumps(record))
    assert [curve.label for curve in curves(tmp_path)] == ["policy_average=0", "policy_average=500"]


def test_the_interval_of_many_runs_is_about_two_standard_errors(tmp_path):
    returns = np.random.default_rng(0).normal(size=50)
    for seed, value in enumerate(returns.tolist()):
        write_run(tmp_path, [value], seed=seed)
    errors = (curves(tmp_path)[0].interval[:, 0] - returns.mean()) / returns.std() * 50**0.5
    assert errors == pytest.approx([-1.96, 1.96], abs=0.15)


def test_a_long_run_is_averaged_down_and_keeps_its_ends(tmp_path):
    write_run(tmp_path, range(1, 1_004))
    [curve] = curves(tmp_path)
    assert (len(curve.x) < 210, curve.x[0], curve.x[-1]) == (True, 10, 10_030)
    np.testing.assert_allclose(curve.mean, curve.x / 10)


def test_labels_name_only_what_differs_within_an_env(tmp_path):
    for env, warmup in [("A", 1_000), ("B", 5_000)]:
        for size in (128, 32):
            write_run(tmp_path, [1], env, batch_size=size, tau=0.5, warmup_steps=warmup)
    found = [(curve.env, curve.label) for curve in curves(tmp_path)]
    assert found == [(env, f"batch_size={size}") for env in "AB" for size in (32, 128)]
    write_run(tmp_path, [1], "A", "classic", gamma=0.9, tau=0.5)
    labels = [curve.label for curve in curves(tmp_path) if curve.env == "A"]
    assert labels == ["classic, gamma=0.9", "default, batch_size=32", "default, batch_size=128"]


@pytest.mark.parametrize(
    ("settings", "label"),
    [
        ({"gamma": 0.9}, "default, gamma=0.9"),
        ({"temperature": 0.5}, "default, temperature=0.5"),
        ({"gamma": 0.99, "warmup_steps": 1_000}, "default"),
    ],
)
def test_a_value_given_in_place_of_auto_is_named_and_a_fitted_one_is_not(settings, label, tmp_path):
    write_run(tmp_path, [1], **settings)
    write_run(tmp_path, [1], preset="simba")
    assert [curve.label for curve in curves(tmp_path)] == [label, "simba"]


def test_the_command_draws_labels_as_text_and_leaves_out_what_it_cannot_read(tmp_path):
    for price in ("$\\frac$", "_$5"):
        write_run(tmp_path, [1, 2], "$x^$", env_kwargs={"price": price})
    write_run(tmp_path, [3], "Other-v0")
    write_run(tmp_path, [])
    (write_run(tmp_path, [1]) / "config.json").write_text("{")
    out = tmp_path / "new" / "curves.svg"
    result = invoke("plot", tmp_path, "--out", out, "--x", "seconds")
    assert result.exit_code == 0
    assert "no episode_return yet" in result.stderr
    assert "config.json" in result.stderr
    texts = {*ElementTree.parse(out).getroot().itertext()}
    assert {"$x^$", "Other-v0", 'env_kwargs={"price": "_$5"}', "Wall-clock time (s)"} <= texts


def test_what_cannot_be_plotted_is_refused(tmp_path, monkeypatch):
    run = write_run(tmp_path, [1])
    (tmp_path / "empty").mkdir()
    for arguments, message in [
        ({"folders": tmp_path / "absent"}, "not a folder"),
        ({"folders": [run, tmp_path / "empty"]}, "no run in or below"),
        ({"y": "eval_retrun"}, "Did you mean 'eval_return'"),
        ({"y": "success_rate"}, "nothing to plot.*no success_rate"),
        ({"x": "days"}, "'steps' or 'seconds'"),
        ({"out": tmp_path / "plot.doc"}, "must end in .png"),
        ({"out": run / "config.json" / "plot.png"}, "Cannot write"),
    ]:
        with pytest.raises(SoftacError, match=message):
            plot(**{"folders": run} | arguments)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(SoftacError, match=r"softac\[plot\]"):
        plot(run)


def test_the_signature_can_be_inspected():
    assert "folders" in inspect.signature(softac.plot).parameters

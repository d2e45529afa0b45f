import math
from concurrent.futures import Future

import aiming
import pytest
from using import invoke

import softac
from softac.core.config_file import over_file
from softac.experiments.basis import Basis
from softac.experiments.jobs import Job, Outcome, read_scores
from softac.experiments.search import USUAL_SEARCH, search_space
from softac.experiments.trials import open_trials


def test_a_killed_study_goes_on_and_beats_poor_settings_on_fresh_seeds(tmp_path):
    (config, visits), folder = aiming.write_config(tmp_path, hang=3), tmp_path / "a study? 100%"
    # With so few updates, the untuned settings hardly learn.
    flags = ["--config", config, "--updates-per-step", 0.1, "--run-dir", folder, "--workers", 1]
    flags += ["--trials", 3, "--search", "updates_per_step=0.1..3"]
    aiming.kill_when_hanging(["tune", aiming.ENV, *flags], visits, hang=3)
    before = {file: read_scores(file.parent) for file in folder.glob("*/*/scores.json")}

    tuning = softac.tune(
        aiming.ENV,
        trials=3,
        search={"updates_per_step": "0.1..3"},
        fresh_seeds=3,
        updates_per_step=0.1,
        config=config,
        run_dir=folder,
        workers=1,
    )
    assert before
    assert all(old.items() <= read_scores(file.parent).items() for file, old in before.items())
    assert (folder / "study.db").is_file()
    assert [trial["state"] for trial in tuning.trials] == ["complete"] * 3
    assert {run["seed"] for run in tuning.confirmation.runs} == {2, 3, 4}
    tuned, untuned = tuning.confirmation.rows
    assert tuned["mean_low"] > untuned["mean_high"]
    assert "is better" in tuning.verdict

    expected = over_file(config, {"env": aiming.ENV, **tuning.best})
    assert over_file(tuning.config, {"env": aiming.ENV}) == expected


class Formula:
    """Stands for a runner. The best learning rate is 1e-3, and an n_step of 9 fails."""

    size = 1

    def __init__(self, lasts=math.inf):
        self.jobs, self.lasts = [], lasts

    def submit(self, job, folder):
        if len(self.jobs) == self.lasts:
            raise KeyboardInterrupt
        self.jobs.append((folder.parent.name, job))
        score = -abs(math.log10(job.settings["learning_rate"]) + 3) + job.settings["seed"]
        future = Future()
        future.set_result(Outcome(error="no") if job.settings["n_step"] == 9 else Outcome(score))
        return future


def test_poor_trials_are_pruned_and_a_cut_one_goes_on_from_its_stage(tmp_path):
    basis = Basis.of("Any-v0", {"steps": 100}, None, None, [0, 1], 2)
    search = {"learning_rate": "1e-6..1", "n_step": [2, 3, 4, 9], "actor_layers": [(8,), (8, 8)]}
    space, first, second = search_space(search, basis.job, ()), Formula(lasts=20), Formula()
    with pytest.raises(KeyboardInterrupt), open_trials(tmp_path, basis, space) as study:
        study.run(first, 16)
    with open_trials(tmp_path, basis, space) as study:
        study.run(second, 16)
        rows, (number, best) = study.rows(), study.best()

    assert len(rows) == len({row["learning_rate"] for row in rows}) == 16
    assert {row["state"] for row in rows} == {"complete", "pruned", "fail"}
    asked = [(name, job.steps) for name, job in first.jobs + second.jobs]
    for row in rows:
        stages = sorted({steps for name, steps in asked if name == f"trial_{row['trial']:03}"})
        assert (stages == [25, 50, 100]) == (row["state"] == "complete")
    assert all(steps >= asked[19][1] for name, steps in asked[20:] if name == asked[19][0])
    assert rows[number]["return"] == pytest.approx(0.5 - abs(math.log10(best["learning_rate"]) + 3))
    assert rows[number]["return"] == max(row["return"] for row in rows if row["steps"] == 100)


def test_the_usual_space_leaves_out_what_is_given_or_idle():
    def searched(held=(), **values):
        return set(search_space(None, Job.of({"env": "Any-v0", **values}), held))

    assert searched() == set(USUAL_SEARCH)
    assert searched() - searched(held=["gamma"], preset="crossq") == {"gamma", "tau"}
    assert searched() - searched(preset="spinningup") == {"initial_temperature"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--trials 0", "trials must be"),
        ("--search gamma=0.9..2", "gamma must be"),
        ("--search gamma=0.9..0.5", "empty"),
        ("--search gamma=a..b", "LOW..HIGH"),
        ("--search actor_layers=8..64", "has no range"),
        ("--search steps=10,20", "cannot be varied"),
        ("--search tau=0.1..0.2 --preset crossq", "tau has no effect"),
        ("--checkpoint-seconds 0", "stages"),
    ],
)
def test_a_bad_study_is_refused_before_anything_is_written(
    arguments, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    result = invoke("tune", "Pendulum-v1", "--trials", 2, *arguments.split())
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert message in result.stderr


def test_an_edit_to_a_searched_file_starts_a_new_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = tmp_path / "trunks.py"

    def study(slope):
        file.write_text(f"def leaky(net, x, widths): return net.norm(x) * {slope}\n")
        search = {"trunk": ["mlp", f"{file}:leaky"]}
        return softac.tune(aiming.ENV, steps=40, trials=1, seeds=[0], fresh_seeds=1, search=search)

    assert study(1).config != study(2).config

"""An Optuna study whose trials are runs, trained in stages so that poor ones can be dropped."""

import logging
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
import sqlalchemy
from optuna.trial import TrialState

from softac.core.errors import SoftacError
from softac.experiments.basis import Basis
from softac.experiments.jobs import Job, Outcome
from softac.experiments.names import as_text, spelled
from softac.experiments.runner import Runner
from softac.experiments.search import Range, Space
from softac.experiments.tables import Row, as_columns

STAGES = (0.25, 0.5, 1.0)  # of the steps
RANDOM_TRIALS, UNPRUNED_TRIALS = 8, 3  # the first ones, before there is anything to go by


@dataclass
class _Active:
    trial: optuna.Trial
    job: Job
    stages: list[int]  # the current one, and those to come
    runs: list[Future[Outcome]] = field(default_factory=list)


class Trials:
    def __init__(self, storage: Any, folder: Path, basis: Basis, space: Space) -> None:
        self._storage, self._folder, self._basis, self._space = storage, folder, basis, space
        self._study = optuna.create_study(
            storage=storage,
            study_name="softac",
            direction="maximize",
            pruner=optuna.pruners.MedianPruner(n_startup_trials=UNPRUNED_TRIALS),
            load_if_exists=True,
        )
        # With the same seed again, a resumed study would repeat its first draws.
        self._study.sampler = optuna.samplers.TPESampler(
            n_startup_trials=RANDOM_TRIALS,
            seed=(basis.seeds[0] + len(self._study.trials)) % 2**32,
            constant_liar=True,
        )

    def run(self, runner: Runner, total: int) -> None:
        """Until `total` trials have ended. One starts whenever a worker would be idle."""
        waiting = self._trials_to_run(total)
        active: list[_Active] = []
        while True:
            for each in [each for each in active if all(run.done() for run in each.runs)]:
                if not self._advance(runner, each):
                    active.remove(each)
            if any(all(run.done() for run in each.runs) for each in active):
                continue
            busy = [run for each in active for run in each.runs if not run.done()]
            if len(busy) < runner.size and (trial := next(waiting, None)):
                active += self._begin(runner, trial)
            elif active:
                wait(busy, return_when=FIRST_COMPLETED)
            else:
                return

    def best(self) -> tuple[int, dict[str, Any]]:
        """The winner's number and settings."""
        if not self._study.get_trials(states=[TrialState.COMPLETE]):
            raise SoftacError(
                f"Every trial in {self._folder} failed. The last: {self.rows()[-1]['error']} Once "
                "that is mended, ask for more trials."
            )
        winner = self._study.best_trial
        return winner.number, self._settings(winner.params)

    def rows(self) -> list[Row]:
        return [
            {
                "trial": trial.number,
                "state": trial.state.name.lower(),
                **dict.fromkeys(self._space),
                **as_columns(self._settings(trial.params)),
                "steps": trial.last_step,
                "return": trial.intermediate_values.get(trial.last_step or 0),
                "error": trial.user_attrs.get("error"),
            }
            for trial in self._study.trials
        ]

    def _trials_to_run(self, total: int) -> Iterator[optuna.Trial]:
        study = self._storage.get_study_id_from_name(self._study.study_name)
        known = self._study.trials
        for trial in known:
            if trial.state is TrialState.RUNNING:  # when its driver was killed
                trial_id = self._storage.get_trial_id_from_study_id_trial_number(
                    study, trial.number
                )
                yield optuna.Trial(self._study, trial_id)
        for _ in range(total - len(known)):
            yield self._study.ask()

    def _begin(self, runner: Runner, trial: optuna.Trial) -> list[_Active]:
        for name, values in self._space.items():
            if not isinstance(values, Range):
                trial.suggest_categorical(name, list(_by_label(values)))
            elif isinstance(values.low, int):
                trial.suggest_int(name, values.low, int(values.high), log=values.is_logarithmic)
            else:
                trial.suggest_float(name, values.low, values.high, log=values.is_logarithmic)
        job = self._basis.job.changed(self._settings(trial.params))
        try:
            job.check()
        except SoftacError as error:
            self._fail(trial, str(error))
            return []
        stages = sorted({max(round(share * job.steps), 1) for share in STAGES})
        reached = self._study.trials[trial.number].last_step or 0
        active = _Active(trial, job, [steps for steps in stages if steps >= reached])
        self._submit(runner, active)
        return [active]

    def _submit(self, runner: Runner, active: _Active) -> None:
        folder = self._folder / f"trial_{active.trial.number:03}"
        active.runs = [
            runner.submit(
                active.job.changed({"seed": seed, "steps": active.stages[0]}),
                folder / f"seed_{seed}",
            )
            for seed in self._basis.seeds
        ]

    def _advance(self, runner: Runner, active: _Active) -> bool:
        """Judge the stage that has ended. Whether the trial goes on."""
        trial, steps = active.trial, active.stages.pop(0)
        outcomes = [run.result() for run in active.runs]
        if errors := [outcome.error for outcome in outcomes if outcome.error is not None]:
            self._fail(trial, errors[0])
            return False
        score = fmean(outcome.score for outcome in outcomes if outcome.score is not None)
        if steps not in self._study.trials[trial.number].intermediate_values:
            trial.report(score, steps)
        if not active.stages:
            self._study.tell(trial, score)
            self._say(trial, str(Outcome(score)))
        elif trial.should_prune():
            self._study.tell(trial, state=TrialState.PRUNED)
            self._say(trial, f"pruned at step {steps:,}, with {Outcome(score)}")
        else:
            self._submit(runner, active)
            return True
        return False

    def _fail(self, trial: optuna.Trial, error: str) -> None:
        trial.set_user_attr("error", error)
        self._study.tell(trial, state=TrialState.FAIL)
        self._say(trial, str(Outcome(error=error)))

    def _say(self, trial: optuna.Trial, news: str) -> None:
        self._basis.say(f"Trial {trial.number} ({spelled(self._settings(trial.params))}): {news}")

    def _settings(self, params: dict[str, Any]) -> dict[str, Any]:
        """A draw from a range is rounded, so that the config file is exact and still legible."""
        settings = {}
        for name, drawn in params.items():
            values = self._space[name]
            if not isinstance(values, Range):
                settings[name] = _by_label(values)[drawn]
            elif isinstance(drawn, int):
                settings[name] = drawn
            else:
                settings[name] = values.rounded(drawn)
        return settings


@contextmanager
def open_trials(folder: Path, basis: Basis, space: Space) -> Iterator[Trials]:
    path, verbosity = folder / "study.db", optuna.logging.get_verbosity()
    url = sqlalchemy.URL.create("sqlite", database=str(path)).render_as_string()
    optuna.logging.set_verbosity(logging.WARNING)
    try:
        # With no pool, no connection outlives its use.
        storage = optuna.storages.RDBStorage(url, {"poolclass": sqlalchemy.NullPool})
        yield Trials(storage, folder, basis, space)
    except (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise SoftacError(f"Cannot use the study in {path}: {cause}.") from error
    finally:
        optuna.logging.set_verbosity(verbosity)


def _by_label(values: list[Any]) -> dict[str, Any]:
    """Optuna stores only plain values, and a setting may be a tuple or a dict."""
    return {as_text(value): value for value in values}

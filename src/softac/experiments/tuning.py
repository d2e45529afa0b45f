"""A search for better settings, whose winner must prove itself on seeds that it has not seen."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from softac.core.config_file import spelled_for_toml
from softac.core.errors import SoftacError, how_to_install
from softac.core.files import write_atomically
from softac.core.kinds import count
from softac.experiments.basis import MOST_RUNS, Basis, PathName
from softac.experiments.home import Home
from softac.experiments.jobs import Job
from softac.experiments.names import as_text, spelled
from softac.experiments.runner import Runner
from softac.experiments.search import as_typed, search_space
from softac.experiments.sweeps import Point, Sweep, run_points
from softac.experiments.tables import Row, write_csv

USUAL_SEEDS, FRESH_SEEDS = 2, 5


@dataclass(frozen=True)
class Tuning:
    """`best` is the winner's searched settings, and `config` the file that has all of them."""

    folder: Path
    best: dict[str, Any]
    config: Path
    trials: list[Row]
    confirmation: Sweep  # on fresh seeds: a row for the winner, and one for the untuned settings

    @property
    def verdict(self) -> str:
        tuned, untuned = self.confirmation.rows
        if tuned["failed"] or untuned["failed"]:
            return "Some runs on fresh seeds failed, so the comparison is incomplete."
        if tuned["mean"] <= untuned["mean"]:
            return "On fresh seeds the winner is no better than the untuned settings."
        if tuned["mean_low"] is None or tuned["mean_low"] <= untuned["mean_high"]:
            return "On fresh seeds the winner is ahead, but by no more than chance could explain."
        return "On fresh seeds the winner is better than the untuned settings."

    def __str__(self) -> str:
        return f"Winner: {spelled(self.best)}\n{self.confirmation}\n{self.verdict}"


def tune(
    env: str | Callable[..., Any] | None = None,
    *,
    trials: int,
    search: Mapping[str, str | Iterable[Any]] | None = None,
    seeds: Iterable[int] | None = None,
    fresh_seeds: int = FRESH_SEEDS,
    run_dir: PathName | None = None,
    ray: str | None = None,
    workers: int | None = None,
    config: PathName | None = None,
    demonstrations: PathName | None = None,
    **settings: Any,
) -> Tuning:
    """Search for better settings with Optuna. Called again, it goes on with the same study.

    Args:
        trials: How many the study is to have in all.
        search: For each setting, a list of values or a range such as `"1e-4..1e-2"`. The usual
            space leaves out what `settings` gives.
        seeds: Each trial's; by default, two from `seed` on.
        fresh_seeds: How many others the winner and the untuned settings are compared on.

    The other arguments are those of `sweep`.
    """
    trials = count(1, MOST_RUNS).check("trials", trials)
    fresh_seeds = count(1, MOST_RUNS).check("fresh_seeds", fresh_seeds)
    basis = Basis.of(env, settings, config, demonstrations, seeds, USUAL_SEEDS)
    basis.job.check()
    if basis.job.settings.get("checkpoint_seconds") == 0:
        raise SoftacError("Trials train in stages, which need checkpoint_seconds above 0.")
    space = search_space(search, basis.job, held=settings)
    searched = {name: as_typed(values) for name, values in space.items()}
    home = Home(run_dir, "study", basis, varied=space, search=searched)
    if not all(map(find_spec, ("optuna", "tomli_w"))):
        raise SoftacError(f"Tuning needs Optuna and tomli-w. {how_to_install('tune')}")
    from softac.experiments.trials import open_trials

    fresh = [max(basis.seeds) + 1 + index for index in range(fresh_seeds)]
    with Runner(ray, workers, max(trials * len(basis.seeds), 2 * fresh_seeds)) as runner:
        if home.is_new:
            runner.require_any_to_start([basis.job])
        with home.held():
            basis.say(f"Tuning in {home.path}, up to {runner.size} at a time: {spelled(searched)}")
            with open_trials(home.path, basis, space) as study:
                study.run(runner, trials)
                write_csv(home.path / "trials.csv", rows := study.rows())
                number, best = study.best()
            winner, folder = basis.job.changed(best), home.path / "confirmation"
            points = [
                Point({"settings": "tuned"}, winner, folder / f"trial_{number:03}"),
                Point({"settings": "untuned"}, basis.job, folder / "untuned"),
            ]
            confirmation = run_points(runner, points, fresh, home.path, basis.say)
            tuning = Tuning(home.path, best, home.path / "best.toml", rows, confirmation)
            _write_config(tuning.config, winner, f"Trial {number}. {tuning.verdict}")
    return tuning


def _write_config(path: Path, job: Job, comment: str) -> None:
    """A function is written by its name, so that the file is refused until it is given again."""
    import tomli_w

    values = {
        name: as_text(value) if callable(value) else spelled_for_toml(value)
        for name, value in job.values().items()
    }
    write_atomically(path, f"# {comment}\n{tomli_w.dumps(values)}".encode())

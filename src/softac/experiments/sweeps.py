"""Seeds times a grid of settings."""

import itertools
import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from softac.core.errors import SoftacError
from softac.core.kinds import SWITCH
from softac.experiments.basis import MOST_RUNS, Basis, PathName, distinct_values, require_variable
from softac.experiments.home import Home
from softac.experiments.jobs import Job, Outcome, read_scores
from softac.experiments.names import as_text, folder_name, spelled
from softac.experiments.runner import Runner
from softac.experiments.summaries import summarise
from softac.experiments.tables import Row, as_columns, as_table, write_csv

USUAL_SEEDS = 3


@dataclass(frozen=True)
class Sweep:
    """`rows` has a summary for each point of the grid, and `runs` a score for each run."""

    folder: Path
    rows: list[Row]
    runs: list[Row]

    @property
    def failures(self) -> list[Row]:
        return [run for run in self.runs if run["error"] is not None]

    def __str__(self) -> str:
        return as_table(self.rows)


class Point(NamedTuple):
    """One job, to be run with every seed."""

    columns: Row
    job: Job
    folder: Path

    def folder_of(self, seed: int) -> Path:
        return self.folder / f"seed_{seed}"


def sweep(
    env: str | Callable[..., Any] | None = None,
    *,
    seeds: Iterable[int] | None = None,
    grid: Mapping[str, Iterable[Any]] | None = None,
    run_dir: PathName | None = None,
    ray: str | None = None,
    workers: int | None = None,
    together: bool = False,
    config: PathName | None = None,
    demonstrations: PathName | None = None,
    **settings: Any,
) -> Sweep:
    """Train with every seed at every point of the grid. Called again, it finishes what is left.

    Args:
        env: A Gymnasium id, `"path/to/file.py:Name"`, or a function that makes the env.
        seeds: By default, three from `seed` on.
        grid: Values for each setting to vary, such as `{"gamma": [0.98, 0.99]}`.
        run_dir: By default a folder in `runs/`, whose name follows from the other arguments.
        ray: The address of a Ray cluster, to use in place of this machine.
        workers: Runs at a time; by default one for each core, as far as memory allows.
        together: Train each point's seeds in one compiled loop, which needs a JAX env.
        config: A config file. `settings` and `grid` override it.
        demonstrations: An .npz file or a local Minari id, for every run.
        **settings: `steps`, `preset`, and any setting of `SAC`.
    """
    basis = Basis.of(env, settings, config, demonstrations, seeds, USUAL_SEEDS)
    axes = _checked_grid({} if grid is None else grid, settings, len(basis.seeds))
    home = Home(run_dir, "sweep", basis, grid=axes)
    points = _points(basis.job, axes, home.path)
    if SWITCH.check("together", together) and ray is not None:
        raise SoftacError("Seeds train together on one device of this machine. Leave ray out.")
    with Runner(ray, workers, len(points) * (1 if together else len(basis.seeds))) as runner:
        if home.is_new or together:
            by_env = {as_text(point.job.settings.get("env_kwargs")): point.job for point in points}
            runner.require_any_to_start(replace(job, together=together) for job in by_env.values())
        with home.held():
            basis.say(f"Sweeping in {home.path}, up to {runner.size} at a time")
            if together:
                _train_together(runner, points, basis.seeds)
            return run_points(runner, points, basis.seeds, home.path, basis.say)


def _train_together(runner: Runner, points: Sequence[Point], seeds: Sequence[int]) -> None:
    """What this leaves undone, `run_points` does: one seed's failure stops all in its loop."""
    pending = []
    for point in points:
        folders = {seed: point.folder_of(seed) for seed in seeds}
        left = [run for run in folders.items() if point.job.steps not in read_scores(run[1])]
        if left:
            (seed, folder), *others = left
            job = replace(point.job.changed({"seed": seed}), together=True, beside=tuple(others))
            pending.append(runner.submit(job, folder))
    for future in as_completed(pending):
        if (error := future.result().error) is not None:
            warnings.warn(
                f"Some seeds go on alone, since together they failed. {error}", stacklevel=3
            )


def run_points(
    runner: Runner,
    points: Sequence[Point],
    seeds: Sequence[int],
    folder: Path,
    say: Callable[[str], None],
) -> Sweep:
    # Seed by seed, so that a sweep half done already says something about every point.
    folders = {
        (index, seed): point.folder_of(seed) for seed in seeds for index, point in enumerate(points)
    }
    pending = {
        runner.submit(points[index].job.changed({"seed": seed}), path): (index, seed)
        for (index, seed), path in folders.items()
    }
    names = {key: path.relative_to(folder).as_posix() for key, path in folders.items()}
    outcomes: dict[tuple[int, int], Outcome] = {}
    for future in as_completed(pending):
        outcomes[key := pending[future]] = outcome = future.result()
        say(f"{len(outcomes)}/{len(pending)} {names[key]}: {outcome}")

    rows, runs = [], []
    for index, point in enumerate(points):
        scores = []
        for seed in seeds:
            outcome = outcomes[index, seed]
            about = {"seed": seed, "return": outcome.score, "folder": names[index, seed]}
            runs.append(point.columns | about | {"error": outcome.error})
            scores += [] if outcome.score is None else [outcome.score]
        counts = {"runs": len(scores), "failed": len(seeds) - len(scores)}
        rows.append(point.columns | counts | summarise(scores))
    write_csv(folder / "results.csv", rows)
    write_csv(folder / "runs.csv", runs)
    return Sweep(folder, rows, runs)


def _checked_grid(grid: Any, given: Mapping[str, Any], seeds: int) -> dict[str, list[Any]]:
    if not isinstance(grid, Mapping):
        raise SoftacError(f"grid must be a dict such as {{'gamma': [0.98, 0.99]}}, not {grid!r}.")
    for name in grid:
        require_variable(name)
        if name in given:
            raise SoftacError(f"{name} is both set and in the grid. Leave one out.")
    axes = {name: distinct_values(name, values) for name, values in grid.items()}
    runs = seeds * math.prod(map(len, axes.values()))
    if runs > MOST_RUNS:
        raise SoftacError(
            f"The grid and the seeds make {runs:,} runs, and a sweep has at most {MOST_RUNS:,}. "
            "Use fewer values, or search with `softac tune`."
        )
    return axes


def _points(job: Job, axes: Mapping[str, list[Any]], folder: Path) -> list[Point]:
    if not axes:
        job.check()
        return [Point({}, job, folder)]
    combinations = list(itertools.product(*axes.values()))
    points, digits = [], len(str(len(combinations) - 1))
    for index, combination in enumerate(combinations):
        values = dict(zip(axes, combination, strict=True))
        changed = job.changed(values)
        try:
            changed.check()
        except SoftacError as error:
            raise SoftacError(f"At {spelled(values)}: {error}") from None
        name = folder_name(f"{index:0{digits}} {spelled(values)}")  # the number keeps them apart
        points.append(Point(as_columns(values), changed, folder / name))
    return points

"""The arguments that sweeps and studies share, checked before anything starts."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from softac.core.config_file import kind_of, names_a_function, over_file
from softac.core.errors import SoftacError
from softac.experiments.jobs import Job
from softac.experiments.names import as_text

type PathName = str | os.PathLike[str]
MOST_RUNS = 10_000


@dataclass(frozen=True)
class Basis:
    """The job that all runs are changes of, and their seeds."""

    job: Job
    seeds: list[int]
    progress: bool

    @staticmethod
    def of(
        env: Any,
        given: Mapping[str, Any],
        config: PathName | None,
        demonstrations: PathName | None,
        seeds: Iterable[int] | None,
        usual_seeds: int,
    ) -> Basis:
        if seeds is not None and "seed" in given:
            raise SoftacError("seed has no effect beside seeds. Leave it out.")
        merged = over_file(config, given if env is None else {**given, "env": env})
        values = {name: checked(name, value) for name, value in merged.items()}
        first, progress = values.pop("seed", 0), values.pop("progress", False)
        job = Job.of(values, None if demonstrations is None else os.fspath(demonstrations))
        seeds = range(first, first + usual_seeds) if seeds is None else seeds
        return Basis(job, distinct_values("seed", seeds), progress)

    def say(self, news: str) -> None:
        if self.progress:
            print(news, file=sys.stderr, flush=True)


def checked(name: str, value: Any) -> Any:
    if name == "env" or names_a_function(name, value):
        return value
    return kind_of(name).check(name, value)


def distinct_values(name: str, values: Any) -> list[Any]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise SoftacError(f"The values of {name} must be a list, not {values!r}.")
    listed = [checked(name, value) for value in islice(values, MOST_RUNS + 1)]
    if not 0 < len(listed) <= MOST_RUNS:
        raise SoftacError(f"Give from 1 to {MOST_RUNS:,} values of {name}.")
    seen: set[str] = set()
    for value in listed:
        if (text := as_text(value)) in seen:
            raise SoftacError(f"{name} has the value {text} twice. List it once.")
        seen.add(text)
    return listed


def require_variable(name: str, fixed: Sequence[str] = ()) -> None:
    kind_of(name)
    if name == "seed":
        raise SoftacError("Give the seeds with seeds (--seeds).")
    if name in ("env", "progress", *fixed):
        raise SoftacError(f"{name} is the same for all runs, and cannot be varied.")

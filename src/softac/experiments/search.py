"""The space of settings that a study searches."""

import itertools
import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from softac.core.config_file import KINDS
from softac.core.errors import SoftacError
from softac.experiments.basis import checked, distinct_values, require_variable
from softac.experiments.jobs import Job
from softac.experiments.names import as_text

USUAL_SEARCH: dict[str, Any] = {
    "learning_rate": "1e-4..3e-3",
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995],
    "tau": "0.002..0.05",
    "initial_temperature": "0.003..1",
    "n_step": [1, 3, 5],
    "batch_size": [64, 128, 256],
}
MOST_CORNERS = 500  # to try, in looking for one that can run


class Range(NamedTuple):
    low: float
    high: float

    @property
    def is_logarithmic(self) -> bool:
        return self.low > 0 and self.high / self.low > 9.999

    def rounded(self, value: float) -> float:
        """To three figures of the value, or of the range's width if that is less."""
        scale = min(abs(value), self.high - self.low) or 1
        return min(max(round(value, 2 - math.floor(math.log10(scale))), self.low), self.high)

    def __str__(self) -> str:
        return f"{self.low}..{self.high}"


type Space = dict[str, Range | list[Any]]


def search_space(search: Any, job: Job, held: Collection[str]) -> Space:
    """The user's; or else the usual one, without what is `held` or means nothing to this job."""
    if search is None:
        usual = {name: _dimension(name, each) for name, each in USUAL_SEARCH.items()}
        space = {
            name: values
            for name, values in usual.items()
            if name not in held and not any(_refusal(job, {name: value}) for value in values)
        }
    elif isinstance(search, Mapping):
        space = {name: _dimension(name, each) for name, each in search.items()}
    else:
        raise SoftacError(f"search must be a dict like {{'gamma': '0.9..0.99'}}, not {search!r}.")
    if not space:
        raise SoftacError("No setting is left to tune. Name some with search (--search).")
    corners = itertools.islice(itertools.product(*space.values()), MOST_CORNERS)
    refusals = [_refusal(job, dict(zip(space, corner, strict=True))) for corner in corners]
    if all(refusals):
        raise SoftacError(f"Nothing in the search space can run: {refusals[0]}")
    return space


def as_typed(values: Range | list[Any]) -> str:
    return str(values) if isinstance(values, Range) else ",".join(map(as_text, values))


def is_range(values: Any) -> bool:
    return isinstance(values, str) and ".." in values and ".py:" not in values


def _dimension(name: str, values: Any) -> Range | list[Any]:
    require_variable(name, fixed=("steps",))
    if not is_range(values):
        return distinct_values(name, values)
    try:
        low, high = map(float, values.split(".."))
    except ValueError:
        raise SoftacError(f"A range of {name} is LOW..HIGH, not {values!r}.") from None
    span = Range(checked(name, low), checked(name, high))
    if not isinstance(span.low, int | float):
        raise SoftacError(f"{name} is {KINDS[name].expects}, and has no range. List its values.")
    if low >= high:
        raise SoftacError(f"The range of {name}, {values}, is empty. Put the lower end first.")
    return span


def _refusal(job: Job, values: Mapping[str, Any]) -> str | None:
    try:
        job.changed(values).check()
    except SoftacError as error:
        return str(error)
    return None

"""What an env's reset and step gave, checked and copied."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np

from softac.core.errors import SoftacError
from softac.core.interface import Interface
from softac.core.leaves import LARGEST, as_numbers
from softac.core.types import HostArray, Observation

SUCCESS_KEYS = ("is_success", "success")  # all that is read of an `info`
_WHAT = "the observation"


class Step(NamedTuple):
    observation: Observation  # one row
    reward: float
    terminated: bool
    truncated: bool
    success: bool | None  # only at an episode's end, and if the env tells


def read_lanes(
    interface: Interface,
    lanes: HostArray,
    observations: Any,
    steps: int,
    rewards: HostArray | None = None,
    lengths: HostArray | None = None,
) -> Observation:
    """Many lanes' observations at once: after a reset, or with `rewards` after a step."""
    if rewards is None or np.all(np.abs(rewards) < LARGEST):
        with suppress(SoftacError):
            return interface.observations.read(observations, lanes.shape, _WHAT)
    for index, lane in enumerate(lanes):  # one by one, to name the culprit
        try:
            read_start(interface, jax.tree.map(itemgetter(index), observations))
            _reward(0.0 if rewards is None else rewards[index])
        except SoftacError as error:
            if lengths is None:
                raise bad_reset(steps, lane, error) from None
            raise bad_step(steps + index + 1, lane, lengths[index], error) from None
    raise AssertionError("A batch was refused, but none of its rows.")


def bad_reset(steps: int, lane: int | None, error: SoftacError) -> SoftacError:
    which = "" if lane is None else f" of env {lane}"
    return SoftacError(f"At the reset{which} after step {steps}, {error}")


def bad_step(step: int, lane: int | None, length: int, error: SoftacError) -> SoftacError:
    which = "" if lane is None else f" (env {lane}, step {length} of its episode)"
    return SoftacError(
        f"At step {step}{which}, {error} Fix the env: nothing from this step was used."
    )


def read_start(interface: Interface, observation: Any) -> Observation:
    row = interface.observations.read(observation, (), _WHAT)
    interface.require_live(row.numbers, _WHAT)
    return row


def read_step(
    interface: Interface,
    observation: Any,
    reward: Any,
    terminated: Any,
    truncated: Any,
    info: Any = None,
) -> Step:
    row = interface.observations.read(observation, (), _WHAT)
    if not (terminated or truncated):
        interface.require_live(row.numbers, _WHAT)
    elif interface.stuck(row.numbers):  # with no action left, no value follows
        terminated = True
    success = _success(info) if terminated or truncated else None
    return Step(row, _reward(reward), bool(terminated), bool(truncated), success)


def success_rate(outcomes: Iterable[bool | None]) -> float | None:
    """Some envs speak up only on a success, so among their episodes silence is a failure."""
    told = list(outcomes)
    return told.count(True) / len(told) if told.count(None) < len(told) else None


def _success(info: Any) -> bool | None:
    """None unless it holds one flag or number. `info` is the env's own, so nothing is refused."""
    for key in SUCCESS_KEYS if isinstance(info, Mapping) else ():
        try:
            flag = np.asarray(info[key])
        except KeyError, TypeError, ValueError:
            continue
        value = flag.item() if flag.size == 1 else None
        if isinstance(value, int | float | np.bool_):
            return bool(value > 0)
    return None


def unpack(answer: Any, method: str, names: tuple[str, ...]) -> tuple[Any, ...]:
    if not isinstance(answer, tuple) or len(answer) != len(names):
        raise SoftacError(
            f"the env's {method} did not return ({', '.join(names)}). That of the old Gym API "
            "must be ported to Gymnasium's."
        )
    return answer


def _reward(reward: Any) -> float:
    if isinstance(reward, float) and abs(reward) < LARGEST:
        return float(reward)
    numbers = as_numbers(reward, "the reward")
    if numbers.size != 1:
        raise SoftacError(f"the reward has shape {numbers.shape}, but must be one number.")
    return float(numbers.item())

"""What softac knows of an env that is given goals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from softac.core.leaves import Leaf

ACHIEVED_KEY, DESIRED_KEY = "achieved_goal", "desired_goal"

type GoalFunction = Callable[[Any, Any, Any], Any]  # of achieved goal, desired goal and info


@dataclass(frozen=True)
class Goals:
    achieved: Leaf
    desired: Leaf
    compute_reward: GoalFunction
    compute_terminated: GoalFunction | None

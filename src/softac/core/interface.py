"""What goes into a policy and what comes out."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from softac.core.actions import Actions
from softac.core.errors import SoftacError
from softac.core.leaves import Leaf
from softac.core.observations import MASK_KEY, Observations
from softac.core.types import HostArray


@dataclass(frozen=True)
class Interface:
    observations: Observations
    actions: Actions
    action_repeat: int = 1

    @staticmethod
    def of(
        observed: Iterable[Leaf], acted: Iterable[Leaf], history: int = 1, action_repeat: int = 1
    ) -> Interface:
        actions = Actions(tuple(acted))
        observations = Observations(tuple(observed), history, actions.inputs if history > 1 else 0)
        return Interface(observations, actions, action_repeat)

    @staticmethod
    def from_json(record: dict[str, Any]) -> Interface:
        def leaves(side: str) -> Iterator[Leaf]:
            for leaf in record[side]:
                lists = {name: tuple(leaf[name]) for name in ("keys", "shape", "low", "high")}
                yield Leaf(**(leaf | lists))

        return Interface.of(
            leaves("observations"), leaves("actions"), record["history"], record["action_repeat"]
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "observations": [asdict(leaf) for leaf in self.observations.leaves],
            "actions": [asdict(leaf) for leaf in self.actions.leaves],
            "history": self.observations.history,
            "action_repeat": self.action_repeat,
        }

    @cached_property
    def visible(self) -> Interface:
        """The deployed policy's: without what only the critics see."""
        return replace(self, observations=self.observations.visible)

    def stuck(self, numbers: HostArray) -> HostArray | None:
        """For each row, whether its mask leaves no action. None if there is no mask."""
        legal = self.observations.legal(numbers)
        return None if legal is None else ~self.actions.choices.has_options(legal)

    def require_live(self, numbers: HostArray, what: str) -> None:
        stuck = self.stuck(numbers)
        if stuck is not None and stuck.any():
            row = f" in row {stuck.argmax()}" if len(stuck) > 1 else ""
            raise SoftacError(
                f"{what}[{MASK_KEY!r}] leaves no legal action{row}, though the episode goes on."
            )

    def forbidden(self, numbers: HostArray, actions: HostArray) -> HostArray | None:
        """For each row, whether its mask forbids its action. None if there is no mask."""
        legal = self.observations.legal(numbers)
        if legal is None:
            return None
        return ~self.actions.choices.allows(legal, self.actions.picks(actions))

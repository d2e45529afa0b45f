"""Brings an env back to the middle of an episode. Gymnasium has no API for an env's state.

So its generators' states from before the last reset are kept, and the episode is played again.
"""

from typing import Any

import gymnasium
import numpy as np

from softac.envs.sources import Env
from softac.envs.wrappers import layers


class Rewindable(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Its methods for rewinding can be called in a worker too, where `lane` picks its own part."""

    def __init__(self, env: Env, lane: int) -> None:
        super().__init__(env)
        self._lane = lane
        self._start: dict[str, Any] = {}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._start |= {"seeded": seed is not None, "before": self._generator_states()}
        if seed is not None:
            self._start["seed"] = seed
        return self.env.reset(seed=seed, **({"options": options} if options else {}))

    def bookmark(self) -> dict[str, Any]:
        return self._start | {"now": self._generator_states()}

    def rewind(self, episodes: list[tuple[dict[str, Any], list[Any]]]) -> tuple[Any, bool]:
        """The observation after a bookmark's actions, and whether the generators agree with it."""
        bookmark, actions = episodes[self._lane]
        try:
            if not bookmark["seeded"]:  # for whatever else the env made of its seed
                self.reset(seed=bookmark["seed"])
            for generator, state in zip(self._generators(), bookmark["before"], strict=False):
                if isinstance(generator, np.random.RandomState):
                    generator.set_state(state)
                else:
                    generator.bit_generator.state = state
            observation, _ = self.reset(seed=bookmark["seed"] if bookmark["seeded"] else None)
            for action in actions:
                observation = self.env.step(action)[0]
        except Exception:  # an env that has gone another way may well refuse the old actions
            return None, False
        return observation, _same(self._generator_states(), bookmark["now"])

    def _generators(self) -> list[Any]:
        found = [value for layer in layers(self.env) for value in vars(layer).values()]
        found.append(getattr(self.env.unwrapped, "np_random", None))
        kinds = np.random.Generator | np.random.RandomState
        return list({id(each): each for each in found[::-1] if isinstance(each, kinds)}.values())

    def _generator_states(self) -> list[Any]:
        return [
            each.get_state(legacy=False)
            if isinstance(each, np.random.RandomState)
            else each.bit_generator.state
            for each in self._generators()
        ]


def _same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, list):
        return len(ours) == len(theirs) and all(map(_same, ours, theirs, strict=True))
    if isinstance(ours, dict):
        return all(_same(value, theirs.get(key)) for key, value in ours.items())
    return np.array_equal(ours, theirs)

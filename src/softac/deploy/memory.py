"""What is kept between the steps of an episode: recent observations, and the action being held."""

from collections.abc import Callable

import numpy as np

from softac.core.images import image_shape
from softac.core.interface import Interface
from softac.core.observations import stored_dtype
from softac.core.types import HostArray, Observation


class Memory:
    """Each env has a lane of its own. Collecting, evaluating and a deployed controller share it."""

    def __init__(self, interface: Interface, lanes: int) -> None:
        self._interface = interface
        space, leading = interface.observations, (lanes, interface.observations.history)
        images = [
            np.zeros((*leading, *image_shape(leaf.shape)), stored_dtype(leaf))
            for leaf in space.images
        ]
        self.recent = Observation(np.zeros((*leading, space.width)), tuple(images))
        self.actions: HostArray = np.zeros((lanes, interface.actions.columns), np.float32)
        self.held = [0] * lanes  # env steps taken with each action so far

    def start(self, lane: int, observation: Observation) -> None:
        """An episode's first observation also stands for the time before it."""
        self.held[lane] = 0
        for recent, new in zip(self.recent.arrays, observation.arrays, strict=True):
            recent[lane] = new

    def decide(self, choose: Callable[[Observation], HostArray]) -> HostArray:
        """The actions to take now: new ones, in the lanes that are not holding theirs."""
        if not any(self.held):
            self.actions = choose(self.recent)
        elif not all(self.held):
            holding = np.array(self.held)[:, None] > 0
            self.actions = np.where(holding, self.actions, choose(self.recent))
        return self.actions

    def advance(self, lane: int, observation: Observation, ended: bool) -> bool:
        """Take note of an env step. If that ends the hold, complete `observation` and keep it."""
        interface, action = self._interface, self.actions[lane : lane + 1]
        self.held[lane] += 1
        goes_on = not ended and self.held[lane] < interface.action_repeat
        if goes_on and not interface.forbidden(observation.numbers, action):
            return False
        self.held[lane] = 0
        space = interface.observations
        if space.history > 1:
            observation.numbers[:, space.last_action] = interface.actions.features(np, action)
            for recent in self.recent.arrays:
                recent[lane, :-1] = recent[lane, 1:]
        for recent, new in zip(self.recent.arrays, observation.arrays, strict=True):
            recent[lane, -1:] = new
        return True

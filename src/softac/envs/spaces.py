"""From Gymnasium's spaces to softac's description of them."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from softac.core.errors import SoftacError
from softac.core.spaces import ActionBox, Interface
from softac.core.types import HostArray
from softac.envs.sources import Env

PLACEHOLDER = 1e15  # a bound this large stands for "no bound"


def describe(env: Env, action_bounds: tuple[Any, Any] | None) -> Interface:
    observations, actions = _boxes(env)
    return Interface(observations.shape, _action_box(actions, action_bounds))


def require_fit(env: Env, interface: Interface) -> None:
    """Refuse an env in which a policy with this interface could not act."""
    observations, actions = _boxes(env)
    box = interface.action
    if (observations.shape, actions.shape) != (interface.observation_shape, box.shape):
        raise SoftacError(
            f"The policy takes observations of shape {interface.observation_shape} and gives "
            f"actions of shape {box.shape}, but this env has {observations.shape} and "
            f"{actions.shape}. Use an env with the spaces that it was trained on."
        )
    low, high = box.low.astype(actions.dtype), box.high.astype(actions.dtype)
    if np.any(low < actions.low) or np.any(high > actions.high):
        raise SoftacError(
            f"The policy acts from {box.low} to {box.high}, beyond this env's {actions}. "
            "Use an env with the spaces that it was trained on."
        )


def _boxes(env: Env) -> tuple[Box, Box]:
    observations = getattr(env, "observation_space", None)
    actions = getattr(env, "action_space", None)
    if not isinstance(observations, Box) or observations.low.size == 0:
        raise SoftacError(
            f"The observation space must be a Box with entries, but is {observations}. "
            "gymnasium.wrappers.FlattenObservation turns most spaces into one."
        )
    if not isinstance(actions, Box) or actions.low.dtype.kind != "f" or actions.low.size == 0:
        raise SoftacError(
            f"The action space must be a Box of floats, but is {actions}. "
            "Use an env with continuous actions."
        )
    return observations, actions


def _action_box(space: Box, limits: tuple[Any, Any] | None) -> ActionBox:
    low, high = space.low.astype(float), space.high.astype(float)
    if limits is not None:
        low, high = _narrow(low, high, limits)
    dtype = space.low.dtype if space.low.itemsize <= 8 else np.dtype(float)
    # In float32, 1e15 rounds down a little.
    unbounded = ~(np.maximum(np.abs(low), np.abs(high)) < float(np.float32(PLACEHOLDER)))
    if unbounded.any():
        entry = np.flatnonzero(unbounded)[0]
        raise SoftacError(
            f"Action entry {entry} runs from {low.flat[entry]:g} to {high.flat[entry]:g}, which "
            "is unbounded or a placeholder. SAC needs real limits: set action_bounds=(low, high), "
            "or --action-bounds=LOW,HIGH."
        )
    return ActionBox(np.asarray(low, dtype), np.asarray(high, dtype))


def _narrow(
    low: HostArray, high: HostArray, limits: tuple[Any, Any]
) -> tuple[HostArray, HostArray]:
    try:
        least, most = (np.broadcast_to(limit, low.shape) for limit in limits)
    except ValueError:
        raise SoftacError(
            f"action_bounds must be two numbers, or two arrays of the actions' shape {low.shape}, "
            f"not {limits}."
        ) from None
    narrow_low, narrow_high = np.maximum(low, least), np.minimum(high, most)
    if np.any(narrow_low > narrow_high):
        raise SoftacError(
            f"action_bounds={limits} leaves no action within the env's own, {low} to {high}. "
            "Give (low, high), in the env's units."
        )
    return narrow_low, narrow_high

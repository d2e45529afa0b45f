"""An env as two pure functions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Dict, Tuple

from softac.core.errors import SoftacError
from softac.core.kinds import FUNCTION, KEYS, count

_KEY = jax.ShapeDtypeStruct((2,), np.uint32)


class JaxEnv:
    """One env, of which softac runs many copies and restarts each when its episode ends.

    Args:
        reset: `reset(key) -> (state, observation)`.
        step: `step(state, action, key) -> (state, observation, reward, terminated)`. A fifth
            value, if there is one, is `truncated`.
        action_space: A Gymnasium space.
        observation_space: By default every array of the observation is an unbounded Box.
        time_limit: Steps after which an episode is truncated.
        critic_only: Keys of the observation that the policy must do without.
    """

    def __init__(
        self,
        reset: Callable[..., Any],
        step: Callable[..., Any],
        action_space: gymnasium.Space[Any],
        observation_space: gymnasium.Space[Any] | None = None,
        *,
        time_limit: int | None = None,
        critic_only: Sequence[str] = (),
    ) -> None:
        self._reset, self._step = FUNCTION.check("reset", reset), FUNCTION.check("step", step)
        self.time_limit: int | None = count(1).or_word(None).check("time_limit", time_limit)
        self.critic_only: tuple[str, ...] = KEYS.check("critic_only", critic_only)
        if not isinstance(action_space, gymnasium.Space):
            raise SoftacError(f"action_space must be a Gymnasium space, not {action_space!r}.")
        # As jitted functions they are traced only once, however often they are used.
        self._traced_reset, self._traced_step = jax.jit(self._started), jax.jit(self._stepped)
        self.action_space, self._types = action_space, self._find_types(action_space)
        self.observation_space = observation_space or _space_of(self._types[1])

    def reset(self, key: jax.Array) -> tuple[Any, Any]:
        return self._cast(self._traced_reset(key))

    def step(self, state: Any, action: Any, key: jax.Array) -> tuple[Any, ...]:
        """State, observation, reward, terminated, truncated."""
        state, observation, *outcome = self._traced_step(state, action, key)
        return *self._cast((state, observation)), *outcome

    def _started(self, key: jax.Array) -> tuple[Any, ...]:
        return _answer(self._reset, "reset", (key,), "(state, observation)", lengths=(2,))

    def _stepped(self, *arguments: Any) -> tuple[Any, ...]:
        form = "(state, observation, reward, terminated)"
        state, observation, *rest = _answer(self._step, "step", arguments, form, lengths=(4, 5))
        kinds = {"reward": "float32", "terminated": "bool", "truncated": "bool"}
        outcome = []
        for (name, dtype), value in zip(kinds.items(), [*rest, False], strict=False):
            if jnp.size(value) != 1:
                raise SoftacError(
                    f"The env's {name} has shape {jnp.shape(value)}, but must be one number. "
                    "Write the env for one copy: softac batches it."
                )
            outcome.append(jnp.asarray(value).astype(dtype).reshape(()))
        return state, observation, *outcome

    def _find_types(self, action_space: gymnasium.Space[Any]) -> Any:
        """Those of the state and the observation. A loop needs them to stay the same."""
        first = jax.tree.map(_promoted, self._traced_reset.eval_shape(_KEY))
        action = jax.eval_shape(lambda sample: sample, action_space.sample())
        later = self._traced_step.eval_shape(first[0], action, _KEY)[:2]
        for name, before, after in zip(("state", "observation"), first, later, strict=True):
            layouts = [_layout(before), _layout(after)]
            for path in layouts[0] | layouts[1]:
                was, now = (layout.get(path, "absent") for layout in layouts)
                if was != now:
                    raise SoftacError(
                        f"The env's {name}{path} is {was} after reset, but {now} after step. "
                        "Both must give the same structure and shapes."
                    )
        return jax.tree.map(_promoted, first, later)

    def _cast(self, values: tuple[Any, Any]) -> tuple[Any, Any]:
        cast: tuple[Any, Any] = jax.tree.map(lambda x, to: x.astype(to.dtype), values, self._types)
        return cast


def _answer(
    function: Callable[..., Any], name: str, arguments: Any, form: str, lengths: tuple[int, ...]
) -> tuple[Any, ...]:
    try:
        # A GPU's default products are too coarse for a simulator.
        with jax.default_matmul_precision("highest"):
            answer = function(*arguments)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise SoftacError(
            f"The env's {name} cannot be compiled ({type(error).__name__}). Use jax.numpy, not "
            "NumPy, and jnp.where in place of an `if` on an array."
        ) from error
    if not isinstance(answer, tuple) or len(answer) not in lengths:
        raise SoftacError(f"The env's {name} must return {form}.")
    return answer


def _layout(tree: Any) -> dict[str, str]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path): f"of shape {leaf.shape}" for path, leaf in leaves}


def _promoted(first: Any, *others: Any) -> jax.ShapeDtypeStruct:
    """A type that holds them all: a state may start as the integer 0, and go on as a float."""
    alike = all(other.dtype == first.dtype for other in others)
    dtype = first.dtype if alike else jnp.result_type(first, *others)
    return jax.ShapeDtypeStruct(first.shape, dtype)


def _space_of(types: Any) -> gymnasium.Space[Any]:
    if isinstance(types, Mapping):
        return Dict({key: _space_of(part) for key, part in types.items()})
    if isinstance(types, tuple | list):
        return Tuple(map(_space_of, types))
    if not isinstance(types, jax.ShapeDtypeStruct):
        raise SoftacError(
            f"The env's observation holds a {type(types).__name__}. It may hold only arrays, "
            "within any dict or tuple."
        )
    if types.dtype == np.uint8:
        return Box(0, 255, types.shape, np.uint8)
    return Box(-np.inf, np.inf, types.shape, np.float32)

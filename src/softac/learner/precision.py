"""Matrix products in bfloat16, with float32 weights and sums.

XLA's fast kernel takes only row-major operands, with the left one not transposed. Given anything
else, XLA quietly falls back to float32, so the gradients are written out by hand to suit it.
"""

import jax
import jax.numpy as jnp
from jax import Array

THINNEST = 48  # below this, casting the operands costs more than the product saves


def mixed_matmul(x: Array, weight: Array) -> Array:
    return x @ weight if min(weight.shape) < THINNEST else _bfloat16_matmul(x, weight)


def _product(left: Array, right: Array, right_axis: int = 0) -> Array:
    axes = (((1,), (right_axis,)), ((), ()))
    return jax.lax.dot_general(left, right, axes, preferred_element_type=jnp.float32)


def _transposed_copy(matrix: Array) -> Array:
    """A bare transpose only relabels the layout. Reshaped across a barrier, it moves the data."""
    shape = matrix.shape[::-1]
    copy = jax.lax.optimization_barrier(jax.lax.reshape(matrix.T, (1, *shape)))
    return jax.lax.reshape(copy, shape)


@jax.custom_vjp
def _bfloat16_matmul(x: Array, weight: Array) -> Array:
    return _forward(x, weight)[0]


def _forward(x: Array, weight: Array) -> tuple[Array, tuple[Array, Array]]:
    x, weight = x.astype(jnp.bfloat16), weight.astype(jnp.bfloat16)
    return _product(x, weight), (x, weight)


def _backward(saved: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    x, weight = saved
    cotangent = cotangent.astype(jnp.bfloat16)
    return _product(cotangent, weight, right_axis=1), _product(_transposed_copy(x), cotangent)


_bfloat16_matmul.defvjp(_forward, _backward)

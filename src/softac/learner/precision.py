"""Matrix products in bfloat16, with float32 weights and sums."""

import jax
import jax.numpy as jnp
from jax import Array


def _product(left: Array, right: Array) -> Array:
    return jnp.matmul(
        left.astype(jnp.bfloat16), right.astype(jnp.bfloat16), preferred_element_type=jnp.float32
    )


@jax.custom_vjp
def bfloat16_matmul(x: Array, weight: Array) -> Array:
    return _product(x, weight)


def _forward(x: Array, weight: Array) -> tuple[Array, tuple[Array, Array]]:
    return _product(x, weight), (x, weight)


def _backward(saved: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    x, weight = saved
    # XLA's fast kernel takes no transposed left operand; the barrier keeps the transpose apart.
    x_transposed = jax.lax.optimization_barrier(x.astype(jnp.bfloat16).T)
    return _product(cotangent, weight.T), _product(x_transposed, cotangent)


bfloat16_matmul.defvjp(_forward, _backward)

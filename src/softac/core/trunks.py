"""Trunks: from a network's input rows to the features that its last layer reads."""

from collections.abc import Callable
from typing import TypeAlias

from softac.core.kinds import function_name
from softac.core.layers import Layers
from softac.core.types import Array

Trunk: TypeAlias = Callable[[Layers, Array, tuple[int, ...]], Array]

EXPANSION = 4  # how much wider a residual block is inside


def mlp(net: Layers, x: Array, widths: tuple[int, ...]) -> Array:
    for width in widths:
        x = net.linear(x, width, bias=not net.batch_normalised)  # which would cancel it
        x = net.relu(net.norm(net.dropout(x)))
    return x


def post_norm_mlp(net: Layers, x: Array, widths: tuple[int, ...]) -> Array:
    """CrossQ's: it normalises after the activation."""
    for width in widths:
        x = net.norm(net.relu(net.dropout(net.linear(x, width))))
    return x


def pre_norm_residual(net: Layers, x: Array, widths: tuple[int, ...]) -> Array:
    """SimBa's: a block for each width."""
    x = net.linear(x, widths[0])
    for width in widths:
        inside = net.relu(net.dropout(net.linear(net.norm(x), EXPANSION * width)))
        x = x + net.linear(inside, width)
    return net.norm(x)


def mlp_residual(net: Layers, x: Array, widths: tuple[int, ...]) -> Array:
    """FlashSAC's: each block is a two-layer `mlp`."""
    x = net.linear(x, widths[0], bias=not net.batch_normalised)
    for width in widths:
        x = x + mlp(net, x, (EXPANSION * width, width))
    return net.norm(x, "rms")


TRUNKS = {trunk.__name__: trunk for trunk in (mlp, post_norm_mlp, pre_norm_residual, mlp_residual)}
RESIDUAL_TRUNKS = (pre_norm_residual.__name__, mlp_residual.__name__)


def trunk_name(trunk: str | Trunk) -> str:
    """What files call a trunk."""
    return trunk if isinstance(trunk, str) else function_name(trunk)

"""Trunks: from a network's input rows to the features that its last layer reads."""

from collections.abc import Callable
from functools import partial

from softac.core.kinds import function_name
from softac.core.layers import Layers
from softac.core.types import Array

type Trunk = Callable[[Layers, Array, tuple[int, ...]], Array]

EXPANSION = 4  # how much wider a residual block is inside
GSDE_EPSILON = 1e-6  # what Stable-Baselines3 adds to gSDE's variance


def _tanh(net: Layers, x: Array) -> Array:
    return net.xp.tanh(x)


def _elu(net: Layers, x: Array) -> Array:
    return net.xp.where(x < 0, net.xp.exp(net.xp.minimum(x, 0.0)) - 1.0, x)


def _leaky_relu(net: Layers, x: Array) -> Array:
    return net.xp.where(x < 0, 0.01 * x, x)


def _silu(net: Layers, x: Array) -> Array:
    return x * (0.5 + 0.5 * net.xp.tanh(0.5 * x))  # a sigmoid that cannot overflow


def mlp(
    net: Layers,
    x: Array,
    widths: tuple[int, ...],
    activation: Callable[[Layers, Array], Array] = Layers.relu,
) -> Array:
    for width in widths:
        x = net.linear(x, width, bias=not net.batch_normalised)  # which would cancel it
        x = activation(net, net.norm(net.dropout(x)))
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


def _gsde(body: Trunk, net: Layers, x: Array, widths: tuple[int, ...]) -> Array:
    """An imported gSDE actor's clipped means, then its log-stds. The last width is the actions'."""
    xp, features, actions = net.xp, body(net, x, widths[:-1]), widths[-1]
    means, limit = net.linear(features, actions), net.parameter([[2.0]])
    variances = net.linear(features * features, actions, bias=False)
    log_stds = 0.5 * xp.log(xp.maximum(variances, 0.0) + GSDE_EPSILON)
    return xp.concat([xp.minimum(xp.maximum(means, -limit), limit), log_stds], axis=1)


_MLPS: dict[str, Trunk] = {
    "mlp": mlp,
    "tanh_mlp": partial(mlp, activation=_tanh),
    "elu_mlp": partial(mlp, activation=_elu),
    "leaky_relu_mlp": partial(mlp, activation=_leaky_relu),
    "silu_mlp": partial(mlp, activation=_silu),
}
TRAINING_TRUNKS: dict[str, Trunk] = {
    trunk.__name__: trunk for trunk in (mlp, post_norm_mlp, pre_norm_residual, mlp_residual)
}
# All that a policy file can name: the rest are there for imported actors.
TRUNKS: dict[str, Trunk] = {
    **TRAINING_TRUNKS,
    **_MLPS,
    **{f"gsde_{name}": partial(_gsde, body) for name, body in _MLPS.items()},
}
RESIDUAL_TRUNKS = (pre_norm_residual.__name__, mlp_residual.__name__)


def trunk_name(trunk: str | Trunk) -> str:
    """What files call a trunk."""
    return trunk if isinstance(trunk, str) else function_name(trunk)

"""Stable-Baselines3's actor network, as a softac network."""

import re
from typing import Any

import numpy as np

from softac.core.errors import SoftacError
from softac.core.gaussians import Gaussians
from softac.core.layers import Layer, Params
from softac.core.networks import Network
from softac.core.trunks import GSDE_EPSILON
from softac.core.types import HostArray
from softac.deploy.sb3.inputs import Inputs
from softac.deploy.sb3.model import Model

_TRUNKS = {
    "ReLU": "mlp",
    "Tanh": "tanh_mlp",
    "ELU": "elu_mlp",
    "LeakyReLU": "leaky_relu_mlp",
    "SiLU": "silu_mlp",
}
_FLAT_EXTRACTORS = [
    f"<class 'stable_baselines3.common.torch_layers.{name}'>"
    for name in ("FlattenExtractor", "CombinedExtractor")
]
_KNOWN_WEIGHT = re.compile(r"(latent_pi\.\d+|mu|mu\.0|log_std)\.(weight|bias)|log_std")
_LOG_STD_RANGE, _ANY_LOG_STD = (-20.0, 2.0), (-80.0, 80.0)  # gSDE's is not clamped
_DEFAULT_CLIP_MEAN = 2.0


def require_plain_mlp(model: Model) -> None:
    extractor = model.data["policy_kwargs"].get("features_extractor_class", _FLAT_EXTRACTORS[0])
    extra = [name for name in model.weights if not _KNOWN_WEIGHT.fullmatch(name)]
    if extra or extractor not in _FLAT_EXTRACTORS:
        raise SoftacError(
            f"{model.path} has a CNN or a custom features extractor "
            f"({extra[0] if extra else extractor!r:.100}), which cannot be carried over. Only an "
            "MLP on flattened observations can: train this one again in softac."
        )


def convert_network(model: Model, feed: Inputs, actions: int) -> tuple[Network, Params, Gaussians]:
    settings, weights = model.data["policy_kwargs"], dict(model.weights)
    trunk, inputs = _trunk(model), len(feed.sources)
    params: Params = []
    while f"latent_pi.{2 * len(params)}.weight" in weights:  # the odd ones are activations
        params.append(_linear(weights, f"latent_pi.{2 * len(params)}", inputs))
        inputs = params[-1]["bias"].size
    widths = tuple(layer["bias"].size for layer in params)

    if "log_std" in weights:
        clipped = "mu.0.weight" in weights
        limit = float(settings.get("clip_mean", _DEFAULT_CLIP_MEAN)) if clipped else np.inf
        stds = np.broadcast_to(_gsde_stds(weights.pop("log_std"), settings), (inputs, actions))
        params += [
            _linear(weights, "mu.0" if clipped else "mu", inputs, actions),
            {"value": np.array([[min(limit, float(np.finfo(np.float32).max))]])},
            {"weight": stds**2},
            {"weight": np.eye(2 * actions), "bias": np.zeros((1, 2 * actions))},
        ]
        if not widths:  # the variances then read the squares of the inputs
            params[2]["weight"] = feed.reweighted(params[2]["weight"], power=2)
        trunk, widths, log_stds = f"gsde_{trunk}", (*widths, actions), _ANY_LOG_STD
    else:
        mean, log_std = (_linear(weights, name, inputs, actions) for name in ("mu", "log_std"))
        params.append({part: np.hstack([mean[part], log_std[part]]) for part in mean})
        log_stds = _LOG_STD_RANGE
    if weights:
        raise ValueError(f"its actor has no place for {next(iter(weights))!r}")
    params[0]["weight"] = feed.reweighted(params[0]["weight"])
    params = [{part: a.astype(np.float32) for part, a in layer.items()} for layer in params]
    gaussians = Gaussians(actions, 1, "clip", *log_stds)
    return Network(trunk, widths, "none", gaussians.outputs), params, gaussians


def _trunk(model: Model) -> str:
    known = {f"<class 'torch.nn.modules.activation.{n}'>": trunk for n, trunk in _TRUNKS.items()}
    activation = model.data["policy_kwargs"].get("activation_fn")
    if activation is not None and activation not in known:
        raise SoftacError(
            f"{model.path} has the activation {activation!r:.100}, which softac cannot reproduce. "
            f"Use a model with one of torch.nn's {', '.join(_TRUNKS)}."
        )
    return known.get(activation, _TRUNKS["ReLU"])


def _linear(
    weights: dict[str, HostArray], name: str, inputs: int, outputs: int | None = None
) -> Layer:
    weight, bias = weights.pop(f"{name}.weight"), weights.pop(f"{name}.bias")
    expected = (bias.size if outputs is None else outputs, inputs)
    if (weight.shape, bias.shape) != (expected, expected[:1]) or not weight.size:
        raise ValueError(f"its actor's {name} has shape {weight.shape}, not {expected}")
    return {"weight": weight.T.astype(float), "bias": bias[None].astype(float)}


def _gsde_stds(log_stds: HostArray, settings: dict[str, Any]) -> HostArray:
    """Of the noise's weights. With `use_expln`, they grow only slowly past 1."""
    log_stds = log_stds.astype(float)
    stds: HostArray = np.exp(log_stds)
    if settings.get("use_expln"):
        return np.where(log_stds > 0, np.log1p(np.abs(log_stds) + GSDE_EPSILON) + 1, stds)
    return stds

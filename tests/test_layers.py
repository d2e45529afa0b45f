"""Layers, trunks and what the optimiser does to them, against float64 formulas."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from learners import build
from scipy.stats import zscore

from softac.core.config import Config
from softac.core.layers import Layers, Mode, project
from softac.core.networks import Network
from softac.core.trunks import TRUNKS
from softac.learner.noise import dropout
from softac.learner.optimiser import start_training
from softac.learner.update import temperature_loss

X = np.random.default_rng(0).normal(3, 2, size=(6, 4))
AFFINE = {"gain": np.full((1, 4), 2.0), "shift": np.full((1, 4), 0.5)}


def normalise(kind, layer, training=False):
    net = Layers(np, [layer], kind, Mode(training))
    return net.norm(X), net.statistics[0]


def running(mean, std, passes):
    statistics = {"mean": np.full((1, 4), mean), "variance": np.full((1, 4), std**2 - 1e-3)}
    return {**AFFINE, **statistics, "passes": np.full((1, 1), passes)}


def test_rms_and_layer_norm():
    rms = np.linalg.norm(X, axis=1, keepdims=True) / 2
    np.testing.assert_allclose(normalise("rms", AFFINE)[0], 2 * X / rms, atol=1e-5)
    np.testing.assert_allclose(
        normalise("layer", AFFINE)[0], 2 * zscore(X, axis=1) + 0.5, atol=1e-4
    )


@pytest.mark.parametrize("kind", ["batch", "batch_renorm"])
def test_batch_norms_measure_in_training_and_recall_otherwise(kind):
    layer = running(1.0, 3.0, passes=7)
    output, statistics = normalise(kind, layer, training=True)
    np.testing.assert_allclose(output, 2 * (X - X.mean(0)) / np.sqrt(X.var(0) + 1e-3) + 0.5)
    np.testing.assert_allclose(statistics["variance"], 0.99 * layer["variance"] + 0.01 * X.var(0))
    assert statistics["passes"] == 8
    output, statistics = normalise(kind, layer)
    np.testing.assert_allclose(output, 2 * (X - 1) / 3 + 0.5)
    assert statistics == {}


def test_renormalisation_gives_the_running_scores_within_its_limits():
    near, _ = normalise("batch_renorm", running(2.0, 2.0, 100_000), training=True)
    np.testing.assert_allclose(near, 2 * (X - 2) / 2 + 0.5)
    far, _ = normalise("batch_renorm", running(-90.0, 0.1, 100_000), training=True)
    np.testing.assert_allclose(far, 2 * (3 * zscore(X) + 5) + 0.5, rtol=1e-2, atol=1e-2)


def batch_normalised_output(trunk, params, x):
    mode = Mode(training=True, stop_gradient=jax.lax.stop_gradient)
    return Network(trunk, (), "batch", 3).apply(jnp, params, x, mode)[0]


@pytest.mark.parametrize("first", [lambda x: x, jnp.tanh], ids=["straight", "changed"])
def test_a_batch_normalised_input_has_the_textbook_gradients(first):
    rng = np.random.default_rng(0)
    gain, shift, weight = rng.normal(size=(1, 4)), rng.normal(size=(1, 4)), rng.normal(size=(4, 3))

    def ours(x, gain, shift, weight):
        norm = running(1.0, 3.0, 7.0) | {"gain": gain, "shift": shift}
        params = [norm, {"weight": weight, "bias": 0.0}]
        return batch_normalised_output(lambda net, x, widths: first(x), params, x)

    def textbook(x, gain, shift, weight):
        scores = (x - x.mean(0, keepdims=True)) / jnp.sqrt(x.var(0, keepdims=True) + 1e-3)
        return first(scores * gain + shift) @ weight

    def value_and_gradients(function):
        output, pull_back = jax.vjp(function, *map(jnp.asarray, (X, gain, shift, weight)))
        return output, *pull_back(jnp.cos(output))

    for got, expected in zip(value_and_gradients(ours), value_and_gradients(textbook), strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-4)


def test_a_batch_normalised_input_needs_no_product_for_its_own_gradient():
    params = Network("mlp", (), "batch", 3).init(np.random.default_rng(0), 4, Config())
    gradient_of = jax.jit(jax.grad(lambda params: batch_normalised_output("mlp", params, X).var()))
    products = re.findall(r"dot_general.*-> tensor<(\w+)xf32>", gradient_of.lower(params).as_text())
    assert "6x3" in products
    assert "6x4" not in products


def test_dropout_has_its_rate_and_independent_masks():
    ones = jnp.ones((400, 256))
    masks = [
        dropout(0.2, np.uint32(seed), ones, layer) for seed, layer in [(7, 0), (7, 2), (9**9, 0)]
    ]
    assert set(np.unique(masks)) == {0, 1.25}
    dropped = np.array(masks).reshape(3, -1) == 0
    np.testing.assert_allclose(dropped.mean(axis=1), 0.2, atol=0.005)
    shifted = [np.roll(dropped[0], 1), np.roll(dropped[0], 256)]
    np.testing.assert_allclose(np.corrcoef([*dropped, *shifted]), np.eye(5), atol=0.015)


@pytest.mark.parametrize(
    ("trunk", "layout"),
    [
        ("mlp", "3x8 norm 8x2"),
        ("post_norm_mlp", "3x8 norm 8x2"),
        ("pre_norm_residual", "3x8 norm 8x32 32x8 norm 8x2"),
        ("mlp_residual", "3x8 8x32 norm 32x8 norm norm 8x2"),
    ],
)
def test_trunks_have_their_papers_layout(trunk, layout):
    params = Network(trunk, (8,), "layer", 2).init(np.random.default_rng(0), 3, Config())
    shapes = ["{}x{}".format(*p["weight"].shape) if "weight" in p else "norm" for p in params]
    assert shapes == layout.split()


@pytest.mark.parametrize("norm", ["none", "rms", "layer", "batch"])
@pytest.mark.parametrize("trunk", TRUNKS)
def test_numpy_and_jax_agree(trunk, norm):
    network = Network(trunk, (8, 8), norm, 2)
    params = network.init(np.random.default_rng(0), 4, Config())
    on_jax = jax.jit(lambda params: network.apply(jnp, params, jnp.asarray(X))[0])(params)
    np.testing.assert_allclose(on_jax, network.apply(np, params, X)[0], atol=1e-5)


@pytest.mark.parametrize(
    ("scheme", "variance"),
    [("uniform", 1 / 300), ("xavier", 2 / 500), ("lecun", 1 / 100), ("he", 2 / 100)],
)
def test_weights_start_with_their_schemes_variance(scheme, variance):
    params = Network("mlp", (400,), "none", 1).init(
        np.random.default_rng(0), 100, Config(weight_init=scheme)
    )
    assert params[0]["weight"].var() == pytest.approx(variance, rel=0.03)
    assert params[0]["bias"].any() == (scheme == "uniform")


@pytest.mark.parametrize(
    ("reach", "lengths"),
    [
        ("none", [4, 17**0.5, 4]),
        ("hidden", [1, 17**0.5, 4]),
        ("linear", [1, 17**0.5, 1]),
        ("all", [1, 2, 1]),
    ],
)
def test_projection_covers_its_layers(reach, lengths):
    linear = {"weight": np.full((4, 1), 2.0)}
    projected = project(np, reach, [linear, AFFINE, linear])
    assert [np.linalg.norm(list(layer.values())) for layer in projected] == pytest.approx(lengths)


def test_adamw_with_its_own_momentum():
    optimiser = build("classic", adam_beta1=0.5, weight_decay=0.1, learning_rate=0.01).optimiser
    trained, weight, mean, square = start_training([{"w": jnp.ones(())}]), 1.0, 0.0, 0.0
    for step, gradient in enumerate([2.0, -1.0], start=1):
        trained = optimiser.step_network(trained, [{"w": jnp.float32(gradient)}], [{}], step)
        mean, square = 0.5 * mean + 0.5 * gradient, 0.999 * square + 0.001 * gradient**2
        weight -= 0.01 * (
            mean / (1 - 0.5**step) / np.sqrt(square / (1 - 0.999**step)) + 0.1 * weight
        )
    assert trained.params[0]["w"] == pytest.approx(weight, rel=1e-6)


def test_the_temperature_loss_can_be_on_alpha_itself():
    gradient = jax.grad(temperature_loss)(jnp.log(0.2), build("softlearning"), jnp.float32(-4))
    assert gradient == pytest.approx(0.2 * 4)

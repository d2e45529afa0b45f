"""Value heads and reductions, against float64 references."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference
from scipy.special import log_softmax, softmax

from softac.learner.reductions import make_reduction
from softac.learner.values import Atoms, Categorical, Quantile, Scalar

SUPPORT = np.linspace(-5, 5, 11)
pytestmark = pytest.mark.parametrize("seed", range(3))


def normal(seed, *shape):
    return jnp.asarray(np.random.default_rng([seed, *shape]).normal(size=shape), jnp.float32)


def test_scalar_loss(seed):
    outputs, target = (
        normal(seed, 2, 6, 1),
        Atoms(normal(seed, 6, 4), softmax(normal(seed, 6, 4), 1)),
    )
    expected = (np.array(outputs)[..., 0] - np.average(target.value, 1, target.weight)) ** 2 / 2
    np.testing.assert_allclose(Scalar().loss(outputs, target), expected, atol=1e-6)


def test_quantile_loss_and_gradient(seed):
    outputs, targets = normal(seed, 1, 1, 5), 2 * normal(seed, 1, 8)
    quantiles = np.array(outputs[0, 0], float)

    def expected():
        return reference.quantile_huber(quantiles, np.array(targets[0], float))

    def loss(outputs):
        return Quantile(5).loss(outputs, Atoms(targets, jnp.full_like(targets, 1 / 8)))[0, 0]

    assert loss(outputs) == pytest.approx(expected(), rel=1e-5)
    slopes = [reference.derivative(expected, quantiles, index) for index in range(5)]
    np.testing.assert_allclose(jax.grad(loss)(outputs)[0, 0], slopes, atol=1e-6)


def test_categorical_loss(seed):
    values = (4 * normal(seed, 6, 7)).at[:, :3].set(jnp.array([[-5.0, 5, 2]]))  # edges, and a bin
    target, logits = Atoms(values, softmax(normal(seed + 9, 6, 7), 1)), normal(seed, 2, 6, 11)
    rows = np.array(
        [reference.project(*map(np.array, row), SUPPORT) for row in zip(*target, strict=True)]
    )
    np.testing.assert_allclose(Categorical(11).project(target), rows, atol=1e-6)
    expected = -(rows * log_softmax(logits, axis=-1)).sum(axis=-1)
    np.testing.assert_allclose(Categorical(11).loss(logits, target), expected, rtol=1e-5)


def moments(values, weights):
    return [np.sum(np.array(weights) * np.array(values, float) ** k) for k in range(4)]


@pytest.mark.parametrize("name", ["min", "mean", "first"])
@pytest.mark.parametrize("head", [Scalar(), Quantile(4), Categorical(11)])
def test_reductions_keep_whole_distributions(head, name, seed):
    outputs = normal(seed, 3, 5, head.outputs)
    reduced = make_reduction(name, 0)(head.atoms(outputs))
    for row in range(5):
        each = np.array(outputs[:, row], float)
        categorical = isinstance(head, Categorical)
        members = [
            moments(SUPPORT, softmax(o)) if categorical else moments(o, 1 / len(o)) for o in each
        ]
        expected = {
            "min": min(members, key=lambda member: member[1]),
            "mean": np.mean(members, axis=0),
            "first": members[0],
        }
        found = moments(reduced.value[row], reduced.weight[row])
        np.testing.assert_allclose(found, expected[name], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dropped", [0, 2])
def test_truncation_drops_the_top_of_the_pooled_quantiles(dropped, seed):
    outputs = jnp.round(normal(seed, 3, 5, 4), 1)  # with ties
    reduced = make_reduction("truncate", dropped)(Quantile(4).atoms(outputs))
    for row in range(5):
        kept = np.sort(outputs[:, row], axis=None)[: 3 * (4 - dropped)]
        found = moments(reduced.value[row], reduced.weight[row])
        np.testing.assert_allclose(found, moments(kept, 1 / len(kept)), atol=1e-5)


def test_the_projection_for_a_gpu_is_the_one_for_a_cpu(seed):
    rng, head = np.random.default_rng(seed), Categorical(11)
    position = np.clip(rng.uniform(-2, 12, (8, 30)), 0, 10).astype(np.float32)
    weight = rng.dirichlet(np.ones(30), 8).astype(np.float32)
    position, weight = jnp.asarray(position), jnp.asarray(weight)
    np.testing.assert_allclose(
        head.summed(position, weight), head.scattered(position, weight), atol=1e-6
    )

"""The policy head, the value heads and the reward scale's headroom."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference
from scipy.special import log_softmax
from scipy.stats import norm

from softac.core.networks import Gaussian, mlp
from softac.learner.distributions import squashed_gaussian
from softac.learner.headroom import measure_fit, next_headroom
from softac.learner.values import Atoms, Categorical, Scalar, lowest

GAUSSIAN = Gaussian("clip", -20, 2)


@pytest.mark.parametrize("mean", [-50, -9, -0.3, 0, 2, 50])
@pytest.mark.parametrize("log_std", [-20, -1, 2])
def test_log_probability_and_its_gradient_hold_far_into_saturation(mean, log_std):
    noise = np.array([[-1.5], [0.0], [0.7]], np.float32)
    output = np.tile(np.float32([mean, log_std]), (3, 1))
    u = mean + np.exp(log_std) * noise[:, 0].astype(float)

    def log_prob(output):
        return squashed_gaussian(GAUSSIAN, output, noise).log_prob[0]

    expected = norm.logpdf(noise[:, 0]) - log_std + 2 * np.log(np.cosh(u))
    np.testing.assert_allclose(log_prob(output), expected, rtol=1e-5, atol=1e-5)
    by_mean = jax.grad(lambda output: log_prob(output).sum())(output)[:, 0]
    np.testing.assert_allclose(by_mean, 2 * np.tanh(u), atol=1e-5)


def test_the_squashed_density_integrates_to_one():
    noise = np.linspace(-6, 6, 4001, dtype=np.float32)[:, None]
    policy = squashed_gaussian(GAUSSIAN, np.tile(np.float32([0.4, -0.7]), (4001, 1)), noise)
    area = np.trapezoid(np.exp(policy.log_prob[0]), policy.action[0, :, 0])
    assert area == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("bound", ["clip", "tanh"])
def test_log_std_starts_where_asked_and_stays_in_range(bound):
    gaussian = Gaussian(bound, -10, 2)
    outputs = np.array([[0, gaussian.raw_log_std(-0.8)], [0, -1e3], [0, 1e3]])
    np.testing.assert_allclose(gaussian.log_std(np, outputs)[:, 0], [-0.8, -10, 2])


@pytest.mark.parametrize("xp", [np, jnp])
def test_a_normalised_layer_on_worked_numbers(xp):
    hidden = {"weight": np.eye(2), "bias": np.array([[0.0, -8]]), "gain": np.array([[2.0, 1]])}
    head = {"weight": np.ones((2, 1)), "bias": np.array([[0.5]])}
    # (1, -7) has a root mean square of 5, so the layer gives (0.4, 0).
    assert mlp(xp, [hidden, head], xp.ones((1, 2))).item() == pytest.approx(0.9)


@pytest.mark.parametrize("seed", range(4))
def test_categorical_loss_matches_the_reference(seed):
    rng, head, support = np.random.default_rng(seed), Categorical(11), np.linspace(-5, 5, 11)
    values = rng.normal(scale=4, size=(2, 6, 7)).astype(np.float32)
    values[0, :, :3] = [-5, 5, 2]  # on the edges and on a bin
    weights = rng.random(values.shape).astype(np.float32)
    weights /= weights.sum(axis=(0, 2), keepdims=True)
    logits = rng.normal(size=(2, 6, 11)).astype(np.float32)

    rows = [
        reference.project(values[:, i].ravel(), weights[:, i].ravel(), support) for i in range(6)
    ]
    target = Atoms(jnp.asarray(values), jnp.asarray(weights))
    np.testing.assert_allclose(head.project(target), rows, atol=1e-6)
    expected = -(np.array(rows) * log_softmax(logits, axis=-1)).sum(axis=-1)
    np.testing.assert_allclose(head.loss(logits, target), expected, rtol=1e-5)


def test_the_target_is_the_whole_distribution_of_the_lower_critic():
    high, low = [0.1, 0.2, 0.7], [0.5, 0.3, 0.2]
    outputs = jnp.log(jnp.array([[[high, low]], [[low, high]]]))
    np.testing.assert_allclose(lowest(Categorical(3), outputs).weight[0], [low, low], rtol=1e-6)
    scalars = jnp.array([[[[1.0], [4.0]]], [[[2.0], [3.0]]]])
    np.testing.assert_array_equal(lowest(Scalar(), scalars).mean(), [1, 3])


def fit(reward, next_value, gamma=0.9):
    target = Atoms(jnp.full((1, 4, 1), reward + gamma * next_value), jnp.ones((1, 4, 1)))
    return measure_fit(5.0, target, jnp.full(4, gamma), jnp.full(4, next_value))


def headroom_after(headroom, measured):
    return float(next_headroom(jnp.float32(headroom), measured["overflow"], measured["reach"]))


@pytest.mark.parametrize("sign", [1, -1])
def test_headroom_grows_only_while_rewards_push_values_past_the_edge(sign):
    pushing, lagging = fit(sign * 0.9, sign * 5.0), fit(sign * 0.3, sign * 5.0)
    assert headroom_after(1, pushing) == pytest.approx((0.9 + 0.9 * 4.5) / 4.5)
    assert (pushing["clipped_mass"], lagging["clipped_mass"]) == (1, 0)
    assert headroom_after(2, lagging) == 2


def test_unused_headroom_is_given_back_down_to_one():
    assert 1.99 < headroom_after(2, fit(0.1, 1.0)) < 2
    assert headroom_after(1, fit(0.1, 1.0)) == 1

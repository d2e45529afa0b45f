import jax
import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

from softac.core.choices import Choices
from softac.core.gaussians import Gaussians
from softac.core.heads import PolicyHead
from softac.learner.distributions import squashed_gaussian, squashed_mixture

GAUSSIAN = Gaussians(1, 1, "clip", -20, 2)
MIXTURE = Gaussians(2, 3, "clip", -20, 2)


@pytest.mark.parametrize("mean", [-50, -9, -0.3, 0, 2, 50])
@pytest.mark.parametrize("log_std", [-20, -1, 2])
def test_log_probability_and_its_gradient_hold_far_into_saturation(mean, log_std):
    noise = np.array([[-1.5], [0.0], [0.7]], np.float32)
    output = np.tile(np.float32([mean, log_std]), (3, 1))
    u = mean + np.exp(log_std) * noise[:, 0].astype(float)

    def log_prob(output):
        return squashed_gaussian(GAUSSIAN, output, noise).log_probs[0][0]

    expected = norm.logpdf(noise[:, 0]) - log_std + 2 * np.log(np.cosh(u))
    np.testing.assert_allclose(log_prob(output), expected, rtol=1e-5, atol=1e-5)
    by_mean = jax.grad(lambda output: log_prob(output).sum())(output)[:, 0]
    np.testing.assert_allclose(by_mean, 2 * np.tanh(u), atol=1e-5)


def test_the_squashed_density_integrates_to_one():
    noise = np.linspace(-6, 6, 4001, dtype=np.float32)[:, None]
    policy = squashed_gaussian(GAUSSIAN, np.tile(np.float32([0.4, -0.7]), (4001, 1)), noise)
    area = np.trapezoid(np.exp(policy.log_probs[0][0]), policy.action[0, :, 0])
    assert area == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("form", ["clip", "tanh", "softplus"])
def test_log_std_starts_where_asked_and_stays_in_range(form):
    gaussians = Gaussians(1, 1, form, -10, 2)
    head, layer = (
        PolicyHead(Choices(()), gaussians),
        {"weight": np.ones((1, 2)), "bias": np.ones((1, 2))},
    )
    start = head.start(np.random.default_rng(0), layer, -0.8)["bias"][0]
    ends = np.log([1e-5, 1e3]) if form == "softplus" else [-10, 2]
    log_stds = gaussians.log_stds(np, np.array([start, [0, -1e3], [0, 1e3]]))
    np.testing.assert_allclose(log_stds[:, 0], [-0.8, *ends], rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_each_candidate_has_the_whole_mixtures_density(seed):
    rng = np.random.default_rng(seed)
    output, noise = rng.normal(size=15), rng.normal(size=(3, 2))
    mean, std, weight = (
        output[:6].reshape(3, 2),
        np.exp(output[6:12]).reshape(3, 2),
        softmax(output[12:]),
    )
    samples = mean + std * noise
    density = [
        weight @ norm.pdf(u, mean, std).prod(axis=1) * np.prod(np.cosh(u) ** 2) for u in samples
    ]

    policy = squashed_mixture(MIXTURE, np.float32([output]), np.float32([noise.ravel()]))
    np.testing.assert_allclose(policy.action[:, 0], np.tanh(samples), atol=1e-5)
    np.testing.assert_allclose(policy.log_probs[0][:, 0], np.log(density), atol=1e-4)
    np.testing.assert_allclose(policy.weight[:, 0], weight, rtol=1e-5)


def test_a_mixture_stays_right_with_far_means_and_tiny_spreads():
    gaussians, noise = Gaussians(1, 2, "clip", -20, 2), np.float32([[1.0, -2.0]])
    output = np.float32([[50, -50, -20, -20, 0, 0]])

    def log_prob(output):
        return squashed_mixture(gaussians, output, noise).log_probs[0][:, 0]

    expected = np.log(0.5) + norm.logpdf(noise[0]) + 20 + 2 * np.log(np.cosh(50))
    np.testing.assert_allclose(log_prob(output), expected, rtol=1e-6)
    assert np.isfinite(jax.grad(lambda output: log_prob(output).sum())(output)).all()


def test_acting_draws_components_by_weight_or_takes_the_heaviest():
    means, weights = [[-3, 30], [0, 0], [3, -30]], [0.2, 0.3, 0.5]
    output = np.tile([*np.ravel(means), *[-2] * 6, *np.log(weights)], (40_000, 1))
    noise = np.random.default_rng(0).normal(size=(len(output), MIXTURE.noise_size))
    drawn = MIXTURE.choose(np, output, noise)
    for mean, weight in zip(means, weights, strict=True):
        near = drawn[np.abs(drawn - mean).max(axis=1) < 1]
        assert (len(near) / len(drawn), *near.std(axis=0)) == pytest.approx(
            (weight, *np.exp([-2, -2])), rel=0.04
        )
    np.testing.assert_array_equal(MIXTURE.choose(np, output[:1], None), [means[2]])

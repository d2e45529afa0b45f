"""Each bootstrap's critic loss and gradients, against float64 references."""

from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pytest
import reference
from learners import build, gradients, inputs, update_once, wide

from softac.learner.start import initial_state

ALPHA = 0.3


def run(**settings):
    small = {
        "actor_layers": (8, 8),
        "critic_layers": (8, 8),
        "batch_size": 16,
        "temperature": ALPHA,
    }
    model = build("classic", **small, **settings)
    other = initial_state(build("classic", **small, **settings, seed=1))
    before = initial_state(model)._replace(bootstrap=other.bootstrap)
    batch, noise = inputs(model)
    batch = batch._replace(weight=np.linspace(0.1, 1, 16, dtype=np.float32))
    after, metrics = jax.jit(partial(update_once, model))(before, batch, noise)
    s = SimpleNamespace(
        **wide({"before": before, "after": after, "batch": batch, "metrics": metrics})
    )
    s.noise, s.critics = noise, s.before.critics.params
    s.next_action, s.next_log_prob = reference.sample(
        s.before.actor.params, s.batch.next_observation, noise.next_action
    )
    return s


def check_critics(s, next_value, predict=None):
    predict = predict or (lambda: reference.twin_q(s.critics, s.batch.observation, s.batch.action))
    y = s.batch.reward + s.batch.discount * next_value  # fixed: no gradient flows through it

    def loss():
        return sum(np.mean(s.batch.weight * (q - y) ** 2) / 2 for q in predict())

    assert s.metrics["critic_loss"] == pytest.approx(loss(), rel=1e-4)
    np.testing.assert_allclose(s.metrics["td_errors"], np.mean(predict(), axis=0) - y, atol=1e-5)
    check_gradients(loss, s.critics, s.after.critics)


def check_gradients(loss, params, after):
    for array, gradient in zip(*map(jax.tree.leaves, (params, gradients(after))), strict=True):
        index = np.unravel_index(np.abs(gradient).argmax(), array.shape)
        assert gradient[index] == pytest.approx(
            reference.derivative(loss, array, index), 1e-3, 1e-6
        )


def joint_q(s, critics):
    current = np.hstack([s.batch.observation, s.batch.action])
    rows = np.vstack([current, np.hstack([s.batch.next_observation, s.next_action])])
    outputs = [
        reference.batch_normalised_network(m, rows)[:, 0] for m in reference.members(critics)
    ]
    return np.split(np.array(outputs), 2, axis=1)


def test_a_random_subset_of_target_critics_and_the_mean_for_the_actor():
    s = run(num_critics=5, target_subset=2, actor_reduction="mean")
    next_q = np.array(reference.twin_q(s.before.bootstrap, s.batch.next_observation, s.next_action))
    check_critics(s, next_q[s.noise.members[:2]].min(axis=0) - ALPHA * s.next_log_prob)

    action, log_prob = reference.sample(s.before.actor.params, s.batch.observation, s.noise.action)
    q = np.mean(reference.twin_q(s.after.critics.params, s.batch.observation, action), axis=0)
    assert s.metrics["actor_loss"] == pytest.approx(np.mean(ALPHA * log_prob - q), rel=1e-4)


@pytest.mark.parametrize("bootstrap", ["joint", "target_critics"])
def test_batch_normalised_critics_see_both_halves_in_one_pass(bootstrap):
    s = run(bootstrap=bootstrap, critic_norm="batch")
    _, next_q = joint_q(s, s.critics if bootstrap == "joint" else s.before.bootstrap)
    check_critics(s, next_q.min(axis=0) - ALPHA * s.next_log_prob, lambda: joint_q(s, s.critics)[0])

    seen = np.vstack([s.batch.observation, s.batch.next_observation]).mean(axis=0)
    np.testing.assert_allclose(s.after.critics.params[0]["mean"][0, 0, :5], 0.01 * seen, atol=1e-7)


def test_the_value_network():
    s = run(bootstrap="value_network")
    (online, _), target = s.before.bootstrap

    def v(params, observation):
        return reference.network(reference.members(params)[0], observation)[:, 0]

    check_critics(s, v(target, s.batch.next_observation))

    action, log_prob = reference.sample(s.before.actor.params, s.batch.observation, s.noise.action)
    q = np.minimum(*reference.twin_q(s.after.critics.params, s.batch.observation, action))

    def value_loss():
        return np.mean((v(online, s.batch.observation) - (q - ALPHA * log_prob)) ** 2) / 2

    stepped, moved = s.after.bootstrap
    check_gradients(value_loss, online, stepped)
    expected = 0.995 * target[0]["weight"] + 0.005 * stepped.params[0]["weight"]
    np.testing.assert_allclose(moved[0]["weight"], expected, atol=1e-7)

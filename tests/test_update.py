"""One update, against an independent float64 reference."""

from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pytest
import reference
from learners import ACTIONS, build, gradients, inputs, update_once, wide

from softac.learner.start import initial_state

ALPHA = 0.3


@pytest.fixture(scope="module")
def step():
    model = build("classic", precision="float32", initial_temperature=ALPHA)
    other_critics = initial_state(build("classic", seed=1)).critics.params
    before = initial_state(model)._replace(bootstrap=other_critics)
    batch, noise = inputs(model)
    after, metrics = jax.jit(partial(update_once, model))(before, batch, noise)
    before, after, batch, noise = wide((before, after, batch, noise))
    actor, critics = before.actor.params, before.critics.params
    return SimpleNamespace(
        before=before,
        after=after,
        metrics=wide(metrics),
        entropy=-reference.sample(actor, batch.observation, noise.action)[1].mean(),
        critics=lambda: reference.critic_loss(
            critics, before.bootstrap, actor, ALPHA, batch, noise.next_action
        ),
        actor=lambda: reference.actor_loss(actor, after.critics.params, ALPHA, batch, noise.action),
    )


def test_losses_match(step):
    assert step.metrics["critic_loss"] == pytest.approx(step.critics(), rel=1e-5)
    assert step.metrics["actor_loss"] == pytest.approx(step.actor(), rel=1e-5)
    assert step.metrics["entropy"] == pytest.approx(step.entropy, rel=1e-5)


@pytest.mark.parametrize("part", ["critics", "actor"])
def test_gradients_match(step, part):
    rng = np.random.default_rng(1)
    arrays = jax.tree.leaves(getattr(step.before, part).params)
    computed = jax.tree.leaves(gradients(getattr(step.after, part)))
    for array, gradient in zip(arrays, computed, strict=True):
        for flat in [np.abs(gradient).argmax(), *rng.integers(array.size, size=8)]:
            index = np.unravel_index(flat, array.shape)
            expected = reference.derivative(getattr(step, part), array, index)
            assert gradient[index] == pytest.approx(expected, rel=1e-3, abs=1e-7)


def test_temperature_gradient_is_entropy_minus_its_target(step):
    assert gradients(step.after.log_temperature) == pytest.approx(step.entropy + ACTIONS, rel=1e-5)


@pytest.mark.parametrize("part", ["critics", "actor", "log_temperature"])
def test_parameters_take_an_adam_step(step, part):
    def check(old, new, gradient):
        np.testing.assert_allclose(new - old, reference.first_adam_step(gradient, 3e-4), atol=2e-7)

    after = getattr(step.after, part)
    jax.tree.map(check, getattr(step.before, part).params, after.params, gradients(after))


def test_targets_move_by_tau(step):
    def check(old, critic, new):
        np.testing.assert_allclose(new, 0.995 * old + 0.005 * critic, atol=1e-7)

    after = step.after
    jax.tree.map(check, step.before.bootstrap, after.critics.params, after.bootstrap)


def test_bfloat16_gradients_stay_close_to_float32():
    results = []
    for precision in ("float32", "bfloat16"):
        model = build("classic", precision=precision)
        after, _ = jax.jit(partial(update_once, model))(initial_state(model), *inputs(model))
        results.append(jax.tree.leaves([gradients(after.critics), gradients(after.actor)]))
    for exact, rounded in zip(*results, strict=True):
        assert rounded.dtype == np.float32
        assert 0 < np.linalg.norm(rounded - exact) < 0.1 * np.linalg.norm(exact)


def test_default_delays_the_actor_and_keeps_weights_at_unit_length():
    model = build("default")
    state, compiled, moved = initial_state(model), jax.jit(partial(update_once, model)), []
    for seed in range(4):
        before = state.actor.params[0]["weight"]
        state, _ = compiled(state, *inputs(model, seed))
        moved.append(not np.array_equal(before, state.actor.params[0]["weight"]))
    assert moved == [True, False, False, True]
    for params in (state.actor.params, state.critics.params):
        *hidden, head = [np.linalg.norm(p["weight"], axis=-2) for p in params if "weight" in p]
        np.testing.assert_allclose(hidden, 1, rtol=1e-5)
        assert not np.allclose(head, 1)


@pytest.mark.parametrize(("schedule", "quarter"), [("linear", 0.75), ("cosine", 0.5 + 0.5**1.5)])
def test_the_rate_falls_and_then_holds(schedule, quarter):
    rate = build("default", learning_rate_schedule=schedule).optimiser.rate
    rates = [float(rate(updates)) for updates in (0, 25_000, 100_000, 10**6)]
    assert rates == pytest.approx([1.5e-3, 3e-4 + 1.2e-3 * quarter, 3e-4, 3e-4])

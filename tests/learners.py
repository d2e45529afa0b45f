"""Learners and inputs for tests of single updates."""

import jax
import numpy as np
from tiny import flat

from softac.core.presets import make_config
from softac.core.types import Batch, Observation
from softac.learner.model import Model
from softac.learner.noise import draw_noise
from softac.learner.update import update

OBSERVATIONS, ACTIONS = 5, 3


def build(preset, **settings):
    return Model(make_config(preset, settings), flat(OBSERVATIONS, ACTIONS))


def inputs(model, seed=0):
    rng, size = np.random.default_rng(seed), model.config.batch_size

    def normal(*shape):
        return rng.normal(size=(size, *shape)).astype(np.float32)

    discount = np.where(rng.random(size) < 0.2, 0, 0.99).astype(np.float32)
    action, weight = np.tanh(normal(ACTIONS)), np.ones(size, np.float32)
    batch = Batch(normal(OBSERVATIONS), action, normal(), discount, normal(OBSERVATIONS), weight)
    return batch, jax.tree.map(
        lambda chunk: chunk[0], draw_noise(rng, model.config, model.interface)
    )


def update_once(model, state, batch, noise):
    """One update, on a batch whose observations are plain rows."""
    batch = batch._replace(
        observation=Observation(batch.observation, ()),
        next_observation=Observation(batch.next_observation, ()),
    )
    return update(model, state, batch, noise)


def wide(tree):
    return jax.tree.map(lambda array: np.array(array, np.float64), tree)


def gradients(trained):
    return jax.tree.map(lambda mean: mean / (1 - 0.9), trained.moments.mu)  # after one Adam step

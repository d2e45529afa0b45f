import jax
import numpy as np
import pytest
from resumable import TINY, digest, pictures
from tiny import small_agent

import softac

SETTINGS = TINY | {"chunk_size": 4, "policy_average": 16}


def weights(actor):
    return np.concatenate([a.ravel() for a in jax.tree.leaves((actor.params, actor.encoders))])


@pytest.mark.parametrize("env", ["Pendulum-v1", pictures])
def test_the_policy_is_the_moving_average_of_an_unchanged_run(env):
    agent = small_agent(env, **SETTINGS).learn(21)
    plain = small_agent(env, **SETTINGS | {"policy_average": 0}).learn(21)
    for _ in range(60):
        latest = weights(plain.learn(4).policy.actor).astype(float)
        if plain.updates <= 40:  # a tenth of them is no more than a chunk
            expected = latest
        else:
            rate = max(4 / 16, 40 / plain.updates)
            expected = (1 - rate) * expected + rate * latest
        np.testing.assert_allclose(weights(agent.learn(4).policy.actor), expected, atol=1e-6)
    assert np.abs(expected - latest).max() > 1e-3
    assert digest(agent) == digest(plain)


def test_the_average_is_evaluated_saved_and_resumed(tmp_path):
    agent = small_agent(run_dir=tmp_path / "run", **SETTINGS).learn(200)
    for best in (False, True):
        saved = softac.load_policy(tmp_path / "run", best=best)
        np.testing.assert_array_equal(weights(saved.actor), weights(agent.policy.actor))

    agent.save(tmp_path / "copy")
    latest = softac.SAC.load(tmp_path / "copy", policy_average=0)
    assert latest.evaluate(1).mean != agent.evaluate(1).mean
    resumed = softac.SAC.load(tmp_path / "copy").learn(10)
    np.testing.assert_array_equal(
        weights(resumed.policy.actor), weights(agent.learn(10).policy.actor)
    )

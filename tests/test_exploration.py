import numpy as np
import pytest
from tiny import Clock, small_agent

import softac
from softac.core.randomness import Purpose
from softac.runs.exploration import BLOCK, WARMUP_NOISE, Noise, held, pink


def test_pink_noise_has_unit_variance_and_power_one_over_frequency():
    noise = pink(np.random.default_rng(0), 400)
    power = np.mean(np.abs(np.fft.rfft(noise, axis=0)) ** 2, axis=1)[1:]
    slope = np.polyfit(np.log(np.arange(1, len(power) + 1)), np.log(power), 1)[0]
    assert (noise.var(), slope) == pytest.approx((1, -1), abs=0.03)


def test_held_noise_keeps_a_draw_for_k_steps_with_odds_one_over_k_squared():
    rng = np.random.default_rng(0)
    lengths = np.concatenate([np.unique(held(rng, 1), return_counts=True)[1] for _ in range(100)])
    odds = 1 / np.arange(1, 17) ** 2
    np.testing.assert_allclose(
        np.bincount(lengths)[1:] / len(lengths), odds / odds.sum(), atol=0.01
    )


def test_mixed_warmup_alternates_uniform_and_correlated_blocks():
    noise = Noise(WARMUP_NOISE["mixed"], 1, 0, Purpose.WARMUP)
    blocks = np.array([noise.at(step).item() for step in range(4 * BLOCK)]).reshape(4, BLOCK)
    correlated = [np.corrcoef(block[1:], block[:-1])[0, 1] > 0.4 for block in blocks]
    assert correlated == [False, True, False, True]
    assert np.abs(blocks).max() <= 1
    assert noise.at(7).item() == blocks[0, 7]


@pytest.mark.parametrize(
    ("reward", "pink_follows"),
    [
        (lambda t, a: -1.0, True),
        (lambda t, a: 1e6 - 1e3 * a[0] ** 2, True),
        (lambda t, a: 1e-6 * (t - a[0] ** 2), False),
    ],
    ids=["constant", "a cost of acting", "of the state"],
)
def test_the_warmup_turns_pink_only_if_rewards_say_nothing(reward, pink_follows, tmp_path):
    small_agent(lambda: Clock(reward=reward), warmup_steps=9_999).learn(BLOCK + 5).save(tmp_path)
    env = Clock(reward=reward)
    softac.SAC.load(tmp_path, lambda: env).learn(BLOCK // 2)
    actions = np.ravel(env.actions)
    assert (np.corrcoef(actions[1:], actions[:-1])[0, 1] > 0.4) == pink_follows

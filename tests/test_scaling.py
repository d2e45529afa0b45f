import numpy as np
import pytest

from softac.core.scaling import ObservationStatistics, ReturnStatistics, standardise


@pytest.mark.parametrize("seed", range(5))
def test_observations_get_the_same_scores_in_any_units(seed):
    rng = np.random.default_rng(seed)
    plain = rng.normal(size=(2_500, 1, 4))
    units = 10.0 ** rng.uniform(-20, 20, 4)
    raw = (plain + 1e8) * units
    statistics, stored = ObservationStatistics(4), []
    for observation in raw:
        stored.append(statistics.add(observation).astype(np.float32))
        if rng.random() < 0.002:
            statistics.standardisers()
    for_raw, for_stored = statistics.standardisers()
    expected = (plain - plain.mean(axis=0)) / plain.std(axis=0)
    np.testing.assert_allclose(standardise(np, for_raw, raw), expected, atol=1e-5)
    np.testing.assert_allclose(standardise(np, for_stored, np.array(stored)), expected, atol=1e-5)


def test_a_constant_feature_is_ignored_and_an_outlier_is_clipped():
    statistics = ObservationStatistics(2)
    for t in range(100):
        statistics.add(np.array([[0.1, t % 2]]))
    scores = standardise(np, statistics.standardisers()[0], np.array([[7.0, -1e9]]))
    np.testing.assert_array_equal(scores, [[0, -10]])


def scale_after(rewards, terminated, gamma=0.9):
    statistics = ReturnStatistics(gamma)
    for reward in rewards:
        statistics.add(0, reward)
    statistics.end_episode(0, terminated)
    return statistics.scale


def test_the_reward_scale_on_worked_numbers():
    assert scale_after([0.0] * 5, terminated=False) == 1
    assert scale_after([1.0] * 5, terminated=False) == pytest.approx(10 / 5)
    assert scale_after([-3.0], terminated=True) == pytest.approx(3 / 5)
    assert scale_after([1.0, -2.0], terminated=True, gamma=1) == pytest.approx(1)  # the spread
    assert scale_after([5.0], terminated=False, gamma=1) == pytest.approx(1)

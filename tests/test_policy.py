import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from tiny import small_agent

import softac
from softac import SoftacError

STORED = Path(__file__).parent / "stored"
OBSERVATIONS = np.random.default_rng(0).normal(size=(20, 3))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("policy") / "policy.safetensors"
    small_agent().learn(200).policy.save(path)
    return path


def test_a_loaded_policy_acts_exactly_like_the_agent(preset, tmp_path):
    policy = small_agent(preset=preset).learn(200).policy
    policy.save(tmp_path / "new" / "p.safetensors")
    loaded = softac.load_policy(tmp_path / "new" / "p.safetensors")
    np.testing.assert_array_equal(loaded.act(OBSERVATIONS), policy.act(OBSERVATIONS))


def test_a_batch_equals_its_rows(saved):
    policy = softac.load_policy(saved)
    rows = [policy.act(observation) for observation in OBSERVATIONS]
    np.testing.assert_allclose(policy.act(OBSERVATIONS), rows, atol=1e-6)
    assert policy.act(OBSERVATIONS[:0]).shape == (0, 1)


def test_samples_have_the_policys_spread():
    actions = small_agent().policy.act(np.zeros((5_000, 3)), deterministic=False)
    assert np.log(np.arctanh(actions / 2).std()) == pytest.approx(-0.8, abs=0.08)


def test_a_policy_is_a_snapshot():
    agent = small_agent().learn(200)
    policy = agent.policy
    before = policy.act(OBSERVATIONS)
    assert not np.array_equal(agent.learn(200).policy.act(OBSERVATIONS), before)
    np.testing.assert_array_equal(policy.act(OBSERVATIONS), before)


def test_a_policy_of_format_version_1_still_opens():
    expected = json.loads((STORED / "policy-v1.json").read_text())
    actions = softac.load_policy(STORED / "policy-v1.safetensors").act(expected["observations"])
    np.testing.assert_allclose(actions, expected["actions"], atol=1e-5)


def test_a_policy_of_format_version_2_still_opens():
    expected = json.loads((STORED / "policy-v2.json").read_text())
    controller = softac.load_policy(STORED / "policy-v2.safetensors").controller()
    for seen, action in zip(expected["observations"], expected["actions"], strict=True):
        found = controller.act(seen | {"camera": np.full((1, 16, 16), seen["camera"], np.uint8)})
        assert found["gear"] == action["gear"]
        np.testing.assert_allclose(found["throttle"], action["throttle"], atol=1e-3)


def test_a_damaged_file_is_refused_or_acts_the_same(saved, tmp_path):
    rng, content, path = np.random.default_rng(0), saved.read_bytes(), tmp_path / "damaged"
    expected, refusals = softac.load_policy(saved).act(OBSERVATIONS), 0
    for place in [*range(0, 1_400, 3), *rng.integers(len(content), size=50)]:
        flipped = bytes([content[place] ^ 1 << rng.integers(8)])
        for damaged in (content[:place], content[:place] + flipped + content[place + 1 :]):
            path.write_bytes(damaged)
            try:
                np.testing.assert_array_equal(softac.load_policy(path).act(OBSERVATIONS), expected)
            except SoftacError:
                refusals += 1
    assert refusals > 1_000


def test_other_files_are_refused(saved, tmp_path):
    arrays = {"x": np.zeros(1)}
    safetensors.numpy.save_file(arrays, tmp_path / "foreign")
    safetensors.numpy.save_file(arrays, tmp_path / "newer", {"softac_policy": '{"version": 99}'})
    for name, message in [("foreign", "not a softac"), ("newer", "Upgrade"), ("none", "no policy")]:
        with pytest.raises(SoftacError, match=message):
            softac.load_policy(tmp_path / name)
    with pytest.raises(SoftacError, match="has no best"):
        softac.load_policy(saved, best=True)


def test_a_failed_save_leaves_the_old_file_and_no_litter(saved, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "policy"
    path.write_bytes(b"old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(SoftacError, match="No space left"):
        softac.load_policy(saved).save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]

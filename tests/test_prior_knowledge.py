"""Demonstrations, and a controller in place of the warm-up."""

import gymnasium
import minari
import numpy as np
import pytest
from tiny import Bits, Clock, Masked, recorded, replay_of, small_agent

from softac import SoftacError

SHOWN = recorded(gymnasium.make("Pendulum-v1", max_episode_steps=7), 30)


def sampled(agent):
    return replay_of(agent).sample(np.random.default_rng(0), 0)[0]


@pytest.mark.parametrize("order", [np.arange(30), np.random.default_rng(0).permutation(30)])
@pytest.mark.parametrize("sampling", ["recent", "prioritized"])
def test_half_of_every_batch_is_demonstrations_however_small_the_replay(order, sampling):
    agent = small_agent(buffer_size=20, sampling=sampling, gamma=0.9)
    for part in np.split(order, [12]):
        agent.add_demonstrations({key: column[part] for key, column in SHOWN.items()})
    batch, origin = sampled(agent.learn(170)), replay_of(agent).observations.origin
    which = np.abs(batch.reward[..., None] - SHOWN["rewards"].astype("f4")).argmin(axis=-1)[:, 32:]
    assert set(which.ravel()) == set(range(30))
    for found, expected in [
        (batch.observation.numbers[:, :, 0] + origin, SHOWN["observations"]),
        (batch.next_observation.numbers[:, :, 0] + origin, SHOWN["next_observations"]),
        (2 * batch.action, SHOWN["actions"]),
        (batch.reward, SHOWN["rewards"]),
        (batch.discount, np.full(30, 0.9)),
    ]:
        np.testing.assert_allclose(found[:, 32:], expected[which], atol=1e-5)
    assert not np.isin(batch.reward[:, :32], SHOWN["rewards"].astype("f4")).any()


def test_demonstrations_get_the_history_that_collecting_would_give():
    env = Clock(length=4)
    agent = small_agent(env, history=3).learn(12)
    data = recorded(Clock(length=4), 12) | {"actions": np.array(env.actions)}
    replay = replay_of(agent.add_demonstrations(data))
    for shown, own in zip(
        replay.demonstrations.rows.columns, replay.ring.rows.columns, strict=True
    ):
        np.testing.assert_allclose(shown, own[:15], atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"actions": SHOWN["actions"][:-1]}, r"actions has shape \(29, 1\).* batch of 30"),
        ({"observations": [[0, 0, 0]] * 29 + [[0, 0]]}, "observations is ragged"),
        ({"truncations": [False]}, r"truncations has shape \(1,\)"),
        ({"terminations": np.full(30, 0.5)}, "only true and false"),
        ({"rewards": np.where(np.arange(30) == 4, np.nan, 0)}, r"rewards is nan at entry \[4\]"),
        ({"next_observations": np.full((30, 3), np.inf)}, "next_observations is inf"),
        ({"actions": np.full((30, 1), 2.01)}, r"2.01 at entry \[0, 0\], but must be from -2 to 2"),
        ({key: column[:0] for key, column in SHOWN.items()}, "at least one"),
        ({"rewards": None}, "must be real numbers"),
    ],
)
def test_bad_demonstrations_are_refused_and_leave_no_trace(change, message):
    agent = small_agent()
    with pytest.raises(SoftacError, match=message):
        agent.add_demonstrations(SHOWN | change)
    replay = replay_of(agent)
    assert (replay.demonstrations, replay.observations.origin) == (None, None)


def test_a_demonstrated_action_must_be_legal():
    seen = {"action_mask": [[1, 0, 1, 0]], "noise": [[0]]}
    data = {"observations": seen, "next_observations": seen, "actions": [1], "rewards": [0]}
    with pytest.raises(SoftacError, match=r"actions\[0\] is forbidden"):
        small_agent(Masked).add_demonstrations(data | {"terminations": [0], "truncations": [0]})
    with pytest.raises(SoftacError, match="lack terminations, truncations"):
        small_agent(Masked).add_demonstrations(data)


def test_an_npz_file(tmp_path):
    np.savez(tmp_path / "shown.npz", **SHOWN)
    assert (
        replay_of(small_agent().add_demonstrations(tmp_path / "shown.npz")).demonstrations.size
        == 30
    )
    with pytest.raises(SoftacError, match="Cannot read"):
        small_agent(demonstrations=tmp_path / "absent.npz", run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_minari_dataset_with_goals(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = minari.DataCollector(Bits(6))
    rewards = recorded(env, 40)["rewards"]
    dataset = env.create_dataset("bits/random-v0")
    for data in (dataset, "bits/random-v0"):
        agent = small_agent(Bits(6)).add_demonstrations(data).learn(20)
        ring = replay_of(agent).demonstrations
        np.testing.assert_array_equal(ring.rows.reward[ring.rows.number > 0], rewards)
        assert np.mean(sampled(agent).reward[:, 32:] == 0) > 0.25  # relabelled too
    with pytest.raises(SoftacError, match="Cannot open the Minari dataset"):
        agent.add_demonstrations("bits/absent-v0")


def test_a_controller_replaces_the_warmup_and_saturates(tmp_path):
    env = Clock()
    small_agent(env, warmup_policy=lambda seen: seen / 2 - 0.5, run_dir=tmp_path).learn(200)
    np.testing.assert_allclose(np.ravel(env.actions[:160]), [-0.5, 0, 0.5, 1, 1] * 32)
    assert len(np.unique(env.actions[170:])) > 10


@pytest.mark.parametrize(
    ("action", "message"),
    [(3, "forbidden by the mask"), (4, "from 0 to 3"), (None, "real numbers")],
)
def test_a_controllers_bad_action_never_reaches_the_env(action, message):
    with pytest.raises(SoftacError, match=f"warmup_policy.*{message}"):
        small_agent(Masked, warmup_policy=lambda seen: action).learn(50)

"""Every preset, and parts drawn at random, train with finite losses or are refused clearly."""

import numpy as np
import pytest
from using import metrics

import softac
from softac import SoftacError
from softac.core.config import SETTINGS
from softac.core.conflicts import refuse_conflicts
from softac.core.presets import PRESETS, SUMMARIES

TINY = {"actor_layers": (8, 8), "critic_layers": (8, 8), "batch_size": 16, "chunk_size": 8}
PARTS = {name: setting.kind.words for name, setting in SETTINGS.items() if setting.kind.words} | {
    "components": (1, 3),
    "num_critics": (1, 2, 4),
    "target_subset": (None, 1, 2),
    "dropout": (0.0, 0.1),
    "n_step": (1, 3),
    "updates_per_step": (0.5, 1, 3),
    "actor_delay": (1, 3),
    "weight_decay": (0.0, 0.01),
    "learning_rate_decay": (1.0, 0.1),
    "temperature": ("auto", "auto", 0.0, 0.2),
    "normalize_observations": (False, True),
    "normalize_rewards": (False, True),
    "critic_layers": ((8, 8), (64,)),
}


def trains(folder, preset, **settings):
    settings = TINY | {"warmup_steps": 20, "eval_every": 0} | settings
    agent = softac.SAC("Pendulum-v1", preset=preset, run_dir=folder, **settings)
    untrained = agent.policy.act([1, 0, 0])
    action = agent.learn(80).policy.act([1, 0, 0])
    (row,) = metrics(folder)
    assert np.isfinite(
        [float(row[name]) for name in ("critic_loss", "actor_loss", "entropy")]
    ).all()
    assert softac.load_policy(folder).act([1, 0, 0]) == action != untrained
    assert np.isfinite(agent.q_values([1, 0, 0], action))


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_trains(name, tmp_path):
    refuse_conflicts(PRESETS[name])
    assert name in SUMMARIES
    trains(tmp_path, name, **({"num_envs": 4, "updates_per_step": 1} if name == "parallel" else {}))


@pytest.mark.parametrize("seed", range(10))
def test_random_parts_train_or_are_refused_by_name(seed, tmp_path):
    """Draws until one combination trains, so that refusals alone cannot pass."""
    rng = np.random.default_rng(seed)
    for _ in range(500):
        parts = {name: options[rng.integers(len(options))] for name, options in PARTS.items()}
        try:
            return trains(tmp_path, "classic", **parts)
        except SoftacError as error:
            message = str(error)
        assert "do not go together" in message or "has no effect" in message
        assert sum(name in message for name in parts) >= 2
    pytest.fail("no combination was accepted")

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import softac
from softac import SoftacError
from softac.core.presets import make_config
from softac.runs.hardware import precision_for


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gama": 0.9}, "Did you mean 'gamma'"),
        ({"zzz": 1}, "no setting 'zzz'"),
        ({"preset": "clasic"}, "'default' or 'parallel' or 'classic'"),
        ({"gamma": 1.5}, "gamma must be a number from 0 to 1, or .auto., not 1.5"),
        ({"gamma": "0.9"}, "gamma must be a number"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"tau": 0}, "tau must be a number above 0"),
        ({"batch_size": True}, "batch_size must be a whole number"),
        ({"batch_size": 2.5}, "batch_size"),
        ({"buffer_size": 1e13}, "Lower buffer_size"),
        ({"seed": -1}, "seed"),
        ({"temperature": -1}, "temperature must be .* or 'auto'"),
        ({"precision": "float16"}, "precision"),
        ({"actor_layers": []}, "actor_layers"),
        ({"progress": "no"}, "True or False"),
        ({"target_entropy": 1}, "cannot be met"),
        ({"log_std_min": 3}, "log_std_min=.* log_std_max"),
        ({"initial_log_std": 2}, "initial_log_std"),
        ({"normalize_rewards": False}, "critic=.categorical. and normalize_rewards"),
        ({"temperature": 0.2, "target_entropy": -1}, "target_entropy has no effect .* temperature"),
        ({"target_entropy": -1, "entropy_per_action": -2}, "entropy_per_action has no effect"),
        ({"target_reduction": "truncate"}, "target_reduction='truncate' and critic='categorical'"),
        ({"preset": "tqc", "dropped_quantiles": 25}, "dropped_quantiles=25 and quantiles=25"),
        ({"batch_size": 1e6}, "chunk_size=32 and batch_size=1000000"),
        ({"trunk": lambda net, x, widths: np.tanh(net.norm(x))}, "from net.xp"),
        ({"target_subset": 3}, "target_subset=3 and num_critics=2"),
        ({"preset": "simba", "actor_layers": (8, 9)}, "trunk=.* and actor_layers"),
        ({"preset": "crossq", "tau": 0.1}, "tau has no effect with bootstrap='joint'"),
        ({"preset": "crossq", "batch_size": 1}, "actor_norm=.* and batch_size=1"),
        ({"project_weights": "all"}, "initial_log_std=.* and project_weights"),
        ({"reward_scale": 5}, "reward_scale has no effect with normalize_rewards=True"),
        ({"priority_exponent": 1}, "priority_exponent has no effect with sampling='recent'"),
        ({"preset": "classic", "updates_from": 6_000}, "updates_from has no effect"),
        ({"eval_every": 10}, "no effect without a run_dir"),
        ({"trunk": lambda net, x, widths: x}, "never calls net.norm"),
        (
            {"preset": "droq", "trunk": lambda net, x, widths: net.norm(x), "actor_norm": "rms"},
            "dropout",
        ),
        ({"preset": "classic", "trunk": lambda net, x, widths: x[:1]}, "a row of features"),
        ({"preset": "classic", "bins": 11}, "bins has no effect with critic='scalar'"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(SoftacError, match=message):
        softac.SAC("Pendulum-v1", **settings)


def test_numbers_are_taken_as_people_write_them():
    loose = {"buffer_size": 1e5, "gamma": np.float64(0.9), "actor_layers": [np.int64(8), 8.0]}
    tidy = {"buffer_size": 100_000, "gamma": 0.9, "actor_layers": (8, 8)}
    assert repr(make_config("default", loose)) == repr(make_config("default", tidy))


@pytest.mark.parametrize(
    ("cpu", "precision"),
    [
        ("GenuineIntel avx512_bf16 amx_bf16", "bfloat16"),
        ("AuthenticAMD avx512_bf16", "bfloat16"),
        ("GenuineIntel avx512_bf16", "float32"),
        ("AuthenticAMD avx2", "float32"),
        ("", "float32"),
    ],
)
def test_precision_follows_the_cpus_features(cpu, precision):
    assert precision_for(set(cpu.split())) == precision


@pytest.mark.parametrize(
    ("entries", "settings", "critics"),
    [
        (15, {}, ("rms", "target_critics")),
        (16, {}, ("batch", "joint")),
        (16, {"tau": 0.01}, ("rms", "target_critics")),
        (16, {"preset": "classic"}, ("none", "target_critics")),
    ],
)
def test_default_sizes_its_critics_from_the_actions(entries, settings, critics):
    config = softac.SAC(softac.Spaces(Box(-1, 1), Box(-1, 1, (entries,))), **settings).config
    assert (config.critic_norm, config.bootstrap) == critics


def test_default_steps_a_discrete_actor_more_often_unless_told_otherwise():
    spaces = softac.Spaces(Box(-1, 1), Discrete(2))
    assert softac.SAC(spaces).config.actor_delay == 2
    assert softac.SAC(spaces, actor_delay=3).config.actor_delay == 3

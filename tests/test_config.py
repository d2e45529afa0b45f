import numpy as np
import pytest

import softac
from softac import SoftacError
from softac.core.presets import make_config
from softac.runs.hardware import precision_for


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gama": 0.9}, "Did you mean 'gamma'"),
        ({"zzz": 1}, "no setting 'zzz'"),
        ({"preset": "clasic"}, "'default' or 'classic'"),
        ({"gamma": 1.5}, "gamma must be a number from 0 to 1, not 1.5"),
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
        ({"log_std_min": 3}, "log_std_min .* log_std_max"),
        ({"initial_log_std": 2}, "initial_log_std"),
        ({"normalize_rewards": False}, "categorical.* normalize_rewards"),
        ({"temperature": 0.2, "target_entropy": -1}, "target_entropy has no effect .* temperature"),
        ({"target_entropy": -1, "entropy_per_action": -2}, "entropy_per_action has no effect"),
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

"""Named recipes, and the step from a preset and a user's settings to a config."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from softac.core.config import SETTINGS, Config
from softac.core.errors import SoftacError, suggestion
from softac.core.kinds import choice

PRESETS = {
    # Few steps, each cheap on a CPU, in any units. docs/algorithm.md explains each part.
    "default": Config(
        initial_temperature=0.01,
        entropy_per_action=-0.5,
        batch_size=128,
        learning_rate=1e-3,
        learning_rate_decay=0.3,
        tau=0.01,
        actor_delay=2,
        actor_layers=(128, 128),
        critic_layers=(128, 128),
        layer_norm="rms",
        project_weights=True,
        critic="categorical",
        action_gain=1.7,
        log_std_bound="tanh",
        log_std_min=-10.0,
        initial_log_std=-0.8,
        normalize_observations=True,
        normalize_rewards=True,
        n_step=3,
        n_step_window=5_000,
        recent_fraction=0.5,
        warmup_steps="auto",
        warmup_noise="mixed",
        exploration_noise="held",
    ),
    # Haarnoja et al., arXiv 1812.05905, with Stable-Baselines3's choices where it is silent.
    "classic": Config(),
}


def make_config(preset: str, settings: Mapping[str, Any]) -> Config:
    """The preset with `settings` laid over it. A setting that would do nothing is refused."""
    base = PRESETS[choice(*PRESETS).check("preset", preset)]
    for name in settings:
        if name not in SETTINGS:
            hint = suggestion(name, SETTINGS) or " `softac train --help` lists them all."
            raise SoftacError(f"There is no setting {name!r}.{hint}")
    config = replace(base, **settings)

    changed = [name for name in settings if getattr(config, name) != getattr(base, name)]
    for name in changed:
        needs = SETTINGS[name].needs
        if needs and not needs.holds(getattr(config, needs.name)):
            raise _no_effect(config, name, needs.name)
    if "entropy_per_action" in changed and config.target_entropy != "auto":
        raise _no_effect(config, "entropy_per_action", "target_entropy")
    return config


def _no_effect(config: Config, name: str, other: str) -> SoftacError:
    return SoftacError(
        f"{name} has no effect with {other}={getattr(config, other)!r}. "
        f"Leave {name} out, or change {other}."
    )

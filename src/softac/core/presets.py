"""Named recipes. docs/presets.md gives each one's source, and where it departs from it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from softac.core.config import SETTINGS, Config
from softac.core.conflicts import refuse_conflicts, refuse_idle
from softac.core.errors import SoftacError, suggestion
from softac.core.interface import Interface
from softac.core.kinds import choice

MANY_ACTIONS = 16

_COOL: dict[str, Any] = {
    "initial_temperature": 0.01,
    "entropy_per_action": -0.5,
    "log_std_min": -10,
}
_MANY_UPDATES: dict[str, Any] = {"updates_per_step": 20, "actor_delay": 20, "chunk_size": 40}
_BATCH_NORMALISED: dict[str, Any] = {
    "actor_norm": "batch",
    "critic_norm": "batch",
    "critic": "categorical",
    "bins": 101,
    "normalize_rewards": True,
    "temperature_loss": "alpha",
    "weight_init": "lecun",
}
_DEFAULT = Config(
    **_COOL,
    gamma="auto",
    batch_size=128,
    learning_rate=1.5e-3,
    learning_rate_decay=0.2,
    project_weights="hidden",
    actor_delay=3,
    policy_average=500,
    actor_layers=(128, 128),
    critic_layers=(128, 128),
    actor_norm="rms",
    critic_norm="rms",
    std_form="tanh",
    initial_log_std=-0.8,
    critic="categorical",
    tau=0.02,
    action_gain=2.5,
    normalize_observations=True,
    normalize_rewards=True,
    n_step=3,
    n_step_window=5_000,
    sampling="recent",
    warmup_steps="auto",
    warmup_noise="adaptive",
    exploration_noise="held",
)

PRESETS = {
    "default": _DEFAULT,
    "parallel": replace(
        _DEFAULT,
        gamma=0.99,
        num_envs=256,
        updates_per_step=1 / 32,
        batch_size=512,
        policy_average=0,
        tau=0.05,
        n_step_window=None,
        sampling="uniform",
        warmup_steps=5_000,
        log_every=20_000,
        eval_every=500_000,
    ),
    "classic": Config(),
    "original": Config(
        bootstrap="value_network",
        actor_reduction="first",
        temperature=1.0,
        reward_scale=5.0,
        weight_init="xavier",
        warmup_steps=10_000,
        updates_from=1_000,
    ),
    "softlearning": Config(
        actor_reduction="mean",
        temperature_loss="alpha",
        std_form="softplus",
        weight_init="xavier",
        warmup_steps=10_000,
    ),
    "spinningup": Config(
        temperature=0.2,
        learning_rate=1e-3,
        batch_size=100,
        chunk_size=50,
        warmup_steps=10_000,
        updates_from=1_000,
    ),
    "tqc": Config(
        critic="quantile",
        num_critics=5,
        critic_layers=(512, 512, 512),
        target_reduction="truncate",
        actor_reduction="mean",
        warmup_steps=256,
    ),
    "redq": Config(
        **_MANY_UPDATES,
        num_critics=10,
        target_subset=2,
        actor_reduction="mean",
        weight_init="xavier",
    ),
    "droq": Config(
        **_MANY_UPDATES,
        critic_norm="layer",
        dropout=0.01,
        actor_reduction="mean",
        weight_init="xavier",
    ),
    "crossq": Config(
        bootstrap="joint",
        trunk="post_norm_mlp",
        actor_norm="batch_renorm",
        critic_norm="batch_renorm",
        critic_layers=(2048, 2048),
        weight_init="lecun",
        learning_rate=1e-3,
        adam_beta1=0.5,
        actor_delay=3,
        temperature_loss="alpha",
    ),
    "simba": Config(
        **_COOL,
        trunk="pre_norm_residual",
        actor_layers=(128,),
        critic_layers=(512, 512),
        actor_norm="layer",
        critic_norm="layer",
        weight_init="lecun",
        std_form="tanh",
        normalize_observations=True,
        gamma=0.995,
        learning_rate=1e-4,
        weight_decay=0.01,
        updates_per_step=2,
        temperature_loss="alpha",
    ),
    "xqc": Config(
        **_COOL,
        **_BATCH_NORMALISED,
        actor_layers=(256,) * 4,
        critic_layers=(512,) * 4,
        project_weights="linear",
        gamma=0.995,
        learning_rate_decay=0.1,
        schedule_updates=2_000_000,
        updates_per_step=2,
        actor_delay=3,
    ),
    "flashsac": Config(
        **_BATCH_NORMALISED,
        initial_temperature=0.01,
        entropy_per_action=-0.478,
        log_std_min=-10,
        trunk="mlp_residual",
        actor_layers=(128, 128),
        critic_layers=(256, 256),
        project_weights="all",
        std_form="tanh",
        batch_size=512,
        learning_rate_decay=0.5,
        learning_rate_schedule="cosine",
        schedule_updates=1_000_000,
        actor_delay=2,
        tau=0.01,
        warmup_steps=10_000,
        exploration_noise="held",
    ),
    "drq": Config(
        conv_layers=((32, 3, 2), (32, 3, 1), (32, 3, 1), (32, 3, 1)),
        actor_layers=(1024, 1024),
        critic_layers=(1024, 1024),
        weight_init="lecun",
        std_form="tanh",
        log_std_min=-10,
        initial_temperature=0.1,
        temperature_loss="alpha",
        learning_rate=1e-3,
        batch_size=128,
        actor_delay=2,
        buffer_size=100_000,
        warmup_steps=1_000,
    ),
}

SUMMARIES = {
    "default": "Few steps, each cheap on a CPU, in any units. Start here.",
    "parallel": "For hundreds to thousands of envs, whose steps cost less than updates.",
    "classic": "SAC with a learned temperature (arXiv 1812.05905).",
    "original": "The first SAC: a value network and a fixed temperature (arXiv 1801.01290).",
    "softlearning": "The authors' later implementation.",
    "spinningup": "OpenAI Spinning Up's implementation.",
    "tqc": "Truncated quantile critics.",
    "redq": "Ten critics, and twenty updates a step.",
    "droq": "Two critics with dropout, and twenty updates a step.",
    "crossq": "Wide, batch-normalised critics with no target networks.",
    "simba": "Residual networks with layer normalisation.",
    "xqc": "Batch and weight normalisation, with categorical critics.",
    "flashsac": "Residual, batch-normalised networks, with held exploration noise.",
    "drq": "A deep convolutional encoder with random shifts, for images.",
}


def make_config(preset: str, settings: Mapping[str, Any]) -> Config:
    """The preset with `settings` laid over it, if they can work and each has an effect."""
    base = PRESETS[choice(*PRESETS).check("preset", preset)]
    require_known(settings)
    config = replace(base, **settings)
    refuse_conflicts(config)
    refuse_idle(config, changed_settings(preset, config))
    return config


def sized(preset: str, config: Config, given: Collection[str], interface: Interface) -> Config:
    """`default` fits itself to the actions, in the settings that were not `given`."""
    if preset != "default":
        return config
    if interface.actions.choices.total:  # logits have further to go than means
        return config if "actor_delay" in given else replace(config, actor_delay=2)
    wide = interface.actions.box.size >= MANY_ACTIONS and not interface.observations.images
    free = {"critic_norm", "bootstrap", "tau", "trunk"}.isdisjoint(given) and config.batch_size > 1
    return replace(config, critic_norm="batch", bootstrap="joint") if wide and free else config


def require_known(names: Iterable[str], known: Collection[str] = SETTINGS) -> None:
    for name in names:
        if name not in known:
            hint = suggestion(name, known) or " `softac train --help` lists them all."
            raise SoftacError(f"There is no setting {name!r}.{hint}")


def changed_settings(preset: str, config: Config) -> list[str]:
    return [name for name in SETTINGS if getattr(config, name) != getattr(PRESETS[preset], name)]

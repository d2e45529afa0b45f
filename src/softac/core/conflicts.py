"""Combinations of settings that cannot work, and settings that would do nothing."""

from collections.abc import Iterable
from typing import NoReturn

from softac.core.config import Config
from softac.core.errors import SoftacError
from softac.core.layers import BATCH_NORMS
from softac.core.trunks import RESIDUAL_TRUNKS

MOST_CHUNK_ROWS = 4_000_000


def refuse_conflicts(c: Config) -> None:
    def refuse(reason: str, *names: str) -> NoReturn:
        raise SoftacError(f"{_spelled(c, names)} do not go together: {reason}. Change one.")

    if c.log_std_min >= c.log_std_max:
        refuse("the range is empty", "log_std_min", "log_std_max")
    if c.initial_log_std is not None:
        if not c.log_std_min < c.initial_log_std < c.log_std_max:
            refuse("it must start in range", "initial_log_std", "log_std_min", "log_std_max")
        if c.project_weights in ("linear", "all"):
            reason = "a centred start needs a last layer with small weights"
            refuse(reason, "initial_log_std", "project_weights")
    if c.critic == "categorical" and not c.normalize_rewards:
        refuse("a fixed range of values needs scaled rewards", "critic", "normalize_rewards")
    if c.critic == "quantile" and c.dropped_quantiles >= c.quantiles and _truncates(c):
        refuse("no quantile would be left", "dropped_quantiles", "quantiles")
    if c.target_subset is not None and c.target_subset > c.num_critics:
        refuse("the subset is larger than the ensemble", "target_subset", "num_critics")
    if c.chunk_size * c.batch_size > MOST_CHUNK_ROWS:
        refuse(f"a chunk holds at most {MOST_CHUNK_ROWS:,} transitions", "chunk_size", "batch_size")
    for reduction in ("target_reduction", "actor_reduction"):
        if getattr(c, reduction) == "truncate" and c.critic != "quantile":
            refuse("only quantiles can be truncated", reduction, "critic")
    for layers, norm in (("actor_layers", "actor_norm"), ("critic_layers", "critic_norm")):
        if c.trunk in RESIDUAL_TRUNKS and len(set(getattr(c, layers))) > 1:
            refuse("residual blocks must be equally wide", "trunk", layers)
        if getattr(c, norm) in BATCH_NORMS and c.batch_size == 1:
            refuse("one row has no spread", norm, "batch_size")


def refuse_idle(c: Config, changed: Iterable[str]) -> None:
    """Refuse any of the `changed` settings that the others leave with no effect."""
    fixed, prioritized = c.temperature != "auto", c.sampling == "prioritized"
    decays, alone = c.learning_rate_decay < 1, c.num_critics == 1
    scheduled = decays or prioritized or c.gamma == "auto"
    late = (
        c.updates_from is not None and c.warmup_steps != "auto" and c.updates_from > c.warmup_steps
    )
    # Each setting, whether it is idle, and the settings that make it so.
    idle: dict[str, tuple[bool, *tuple[str, ...]]] = {
        "initial_temperature": (fixed, "temperature"),
        "temperature_loss": (fixed, "temperature"),
        "target_entropy": (fixed, "temperature"),
        "entropy_per_action": (
            fixed or c.target_entropy != "auto",
            "temperature",
            "target_entropy",
        ),
        "discrete_entropy": (fixed, "temperature"),
        "image_features": (c.conv_layers is None, "conv_layers"),
        "image_shift": (c.conv_layers is None, "conv_layers"),
        "warmup_noise": (c.warmup_policy is not None, "warmup_policy"),
        "reward_scale": (c.normalize_rewards and not fixed, "normalize_rewards", "temperature"),
        "learning_rate_schedule": (not decays, "learning_rate_decay"),
        "schedule_updates": (not scheduled, "learning_rate_decay", "sampling", "gamma"),
        "tau": (c.bootstrap == "joint", "bootstrap"),
        "bins": (c.critic != "categorical", "critic"),
        "quantiles": (c.critic != "quantile", "critic"),
        "target_reduction": (alone and c.target_reduction != "truncate", "num_critics"),
        "actor_reduction": (alone and c.actor_reduction != "truncate", "num_critics"),
        "dropped_quantiles": (not _truncates(c), "target_reduction", "actor_reduction"),
        "log_std_min": (c.std_form == "softplus", "std_form"),
        "log_std_max": (c.std_form == "softplus", "std_form"),
        "n_step_window": (c.n_step == 1 and c.n_step_window is not None, "n_step"),
        "recent_fraction": (c.sampling != "recent", "sampling"),
        "recent_window": (c.sampling != "recent", "sampling"),
        "priority_exponent": (not prioritized, "sampling"),
        "importance_exponent": (not prioritized, "sampling"),
        "updates_from": (late, "warmup_steps"),
    }
    for name in changed:
        is_idle, *causes = idle.get(name, (False,))
        if is_idle:
            raise SoftacError(
                f"{name} has no effect with {_spelled(c, causes)}. Leave it out, or change that."
            )


def _truncates(c: Config) -> bool:
    return "truncate" in (c.target_reduction, c.actor_reduction)


def _spelled(c: Config, names: Iterable[str]) -> str:
    return " and ".join(f"{name}={getattr(c, name)!r}" for name in names)

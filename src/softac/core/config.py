"""Every setting, once. Keywords, flags, `--help` and the saved config all derive from here."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

from softac.core.errors import SoftacError
from softac.core.kinds import (
    BOUNDS,
    FRACTION,
    POSITIVE,
    RATE,
    SWITCH,
    WIDTHS,
    Kind,
    choice,
    count,
    number,
)

Auto = Literal["auto"]


class Needs(NamedTuple):
    """The other setting on which a setting's effect depends."""

    name: str
    holds: Callable[[Any], bool]


class Setting(NamedTuple):
    kind: Kind
    meaning: str
    needs: Needs | None


def setting(default: Any, kind: Kind, meaning: str, needs: Needs | None = None) -> Any:
    return field(default=default, metadata={"setting": Setting(kind, meaning, needs)})


_LEARNED = Needs("temperature", lambda temperature: temperature == "auto")


@dataclass(frozen=True)
class Config:
    """The values written here are the `classic` preset. Other presets list what they change."""

    # The objective
    gamma: float = setting(0.99, FRACTION, "Discount on future rewards.")
    temperature: float | Auto = setting(
        "auto",
        number("of at least 0", lambda value: value >= 0).or_word("auto"),
        "Weight of entropy in the env's reward units, or auto to learn it.",
    )
    initial_temperature: float = setting(
        1.0, POSITIVE, "Where a learned temperature starts, in scaled reward units.", _LEARNED
    )
    target_entropy: float | Auto = setting(
        "auto",
        number().or_word("auto"),
        "Entropy that a learned temperature aims for, of actions mapped to [-1, 1].",
        _LEARNED,
    )
    entropy_per_action: float = setting(
        -1.0,
        number(),
        "An automatic target entropy is this times the number of action entries.",
        _LEARNED,
    )

    # Optimisation
    batch_size: int = setting(256, count(1, 1_000_000), "Transitions in each update.")
    learning_rate: float = setting(3e-4, POSITIVE, "Adam's rate for all three losses.")
    learning_rate_decay: float = setting(
        1.0, RATE, "The rate falls linearly to this share of its first value."
    )
    decay_updates: int = setting(
        100_000,
        count(1, 1_000_000_000),
        "Updates over which the rate falls.",
        Needs("learning_rate_decay", lambda share: share < 1),
    )
    tau: float = setting(0.005, RATE, "How far the target critics move in each update.")
    updates_per_step: float = setting(1.0, POSITIVE, "Critic updates for each env step.")
    actor_delay: int = setting(1, count(1, 1_000), "Critic updates for each actor update.")
    chunk_size: int = setting(32, count(1, 10_000), "Updates in each compiled call.")
    precision: str = setting(
        "auto",
        choice("auto", "float32", "bfloat16"),
        "For the learner's matrix products: float32, bfloat16, or auto for this CPU's faster.",
    )

    # Networks
    actor_layers: tuple[int, ...] = setting((256, 256), WIDTHS, "The actor's hidden widths.")
    critic_layers: tuple[int, ...] = setting((256, 256), WIDTHS, "Each critic's hidden widths.")
    layer_norm: str = setting(
        "none", choice("none", "rms"), "Normalisation in hidden layers: none or rms."
    )
    project_weights: bool = setting(
        False, SWITCH, "Keep each hidden unit's incoming weights at length 1."
    )
    critic: str = setting(
        "scalar", choice("scalar", "categorical"), "What a critic predicts: scalar or categorical."
    )
    bins: int = setting(
        51,
        count(3, 1_001),
        "Values that a categorical critic spreads its probability over.",
        Needs("critic", lambda critic: critic == "categorical"),
    )
    action_gain: float = setting(1.0, POSITIVE, "Factor on actions as they enter a critic.")
    log_std_bound: str = setting(
        "clip", choice("clip", "tanh"), "How the log-std is kept in its range: clip or tanh."
    )
    log_std_min: float = setting(-20.0, number(), "The least log-std.")
    log_std_max: float = setting(2.0, number(), "The greatest log-std.")
    initial_log_std: float | None = setting(
        None,
        number().or_word(None),
        "Start the actor centred and with this log-std, or at random if None.",
    )

    # Units
    normalize_observations: bool = setting(
        False, SWITCH, "Standardise observations by their running mean and spread."
    )
    normalize_rewards: bool = setting(
        False, SWITCH, "Scale rewards so that values stay within the critic's range."
    )
    action_bounds: tuple[Any, Any] | None = setting(
        None, BOUNDS.or_word(None), "Low and high limits that narrow the env's own, such as -5,5."
    )

    # Replay
    buffer_size: int = setting(
        1_000_000, count(3), "Rows in the replay: one for each step, and one for each episode."
    )
    n_step: int = setting(1, count(1, 1_000), "Rewards summed before a target bootstraps.")
    n_step_window: int | None = setting(
        None,
        count(1).or_word(None),
        "Transitions older than this many steps use one reward; None sets no limit.",
        Needs("n_step", lambda n_step: n_step > 1),
    )
    recent_fraction: float = setting(0.0, FRACTION, "Share of a batch that favours recent steps.")
    recent_window: int = setting(
        80_000,
        count(1),
        "How far back that share reaches, in steps.",
        Needs("recent_fraction", lambda share: share > 0),
    )

    # Exploration
    warmup_steps: int | Auto = setting(
        5_000,
        count(0).or_word("auto"),
        "Random steps before learning starts; auto is five time limits, within 1,000 to 5,000.",
    )
    warmup_noise: str = setting(
        "uniform",
        choice("uniform", "mixed"),
        "Warm-up actions: uniform, or mixed, in blocks of uniform and pink noise.",
    )
    exploration_noise: str = setting(
        "white",
        choice("white", "held"),
        "The policy's noise while collecting: white, or held for a few steps at a time.",
    )

    # The run
    seed: int = setting(0, count(0), "Seeds the weights, the env and every random draw.")
    log_every: int = setting(1_000, count(1), "Steps between rows of metrics.csv.")
    eval_every: int = setting(
        20_000, count(0), "Steps between a run folder's evaluations; 0 turns them off."
    )
    eval_episodes: int = setting(10, count(1), "Episodes in each of those evaluations.")
    progress: bool = setting(False, SWITCH, "Show progress on standard error.")

    def __post_init__(self) -> None:
        for name, described in SETTINGS.items():
            object.__setattr__(self, name, described.kind.check(name, getattr(self, name)))
        low, start, high = self.log_std_min, self.initial_log_std, self.log_std_max
        if low >= high:
            raise SoftacError(f"log_std_min ({low}) must be below log_std_max ({high}).")
        if start is not None and not low < start < high:
            raise SoftacError(
                f"initial_log_std ({start}) must lie between log_std_min ({low}) "
                f"and log_std_max ({high})."
            )
        if self.critic == "categorical" and not self.normalize_rewards:
            raise SoftacError(
                "critic='categorical' has a fixed range, so it needs normalize_rewards=True. "
                "Turn that on, or set critic='scalar'."
            )


SETTINGS: dict[str, Setting] = {each.name: each.metadata["setting"] for each in fields(Config)}

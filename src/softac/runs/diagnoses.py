"""Says in plain words when a run is going wrong. It only reads, so it cannot change a run.

docs/troubleshooting.md gives each rule, and what it must not mistake for a fault.
"""

import math
import warnings
from collections import deque

import numpy as np

from softac.runs.metrics import Row
from softac.runs.observed import Experience, Span, latest_rows
from softac.runs.training import Trainer
from softac.runs.warmup import warmup_for

INTERVAL = 500  # steps, and updates too, between checks at the least
LASTING = 3  # checks in a row, so that a passing spell is no fault
PATIENT_EPISODES, PATIENT_STEPS = 20, 10_000  # for a first reward, whichever comes sooner
RUNAWAY_GROWTH, RUNAWAY_PACE = 10.0, 1.02  # from the temperature's lowest, and at each check
HOT = 2.0  # times the largest reward
AT_BOUND, PINNED_SHARE = 0.99, 0.9
FAR = 3.0  # a factor
USUAL_TAU = 0.005
_KINDS = ("", "discrete_")  # of action, as the metrics' prefixes; only a hybrid has the second


class Diagnosis(UserWarning):
    """A sign that a run is going wrong. The run goes on."""


class Doctor:
    """Each check returns its diagnosis, or None."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer, self._config = trainer, trainer.config
        self._replay = trainer.collector.replay
        self._experience = Experience()
        # Not bound: that cycle would keep a dropped agent's replay in memory.
        self._checks = [Doctor._no_signal, Doctor._runaway, Doctor._pinned, Doctor._far_values]
        self._rows: deque[Row] = deque(maxlen=LASTING)  # at the latest checks
        self._coolest = np.array(math.log(self._config.initial_temperature))
        self._largest_bonus = 0.0  # for a step's entropy, in the env's units
        self._pinned_checks = self._far_checks = 0

    def examine(self, row: Row) -> None:
        last = self._rows[-1] if self._rows else {"steps": 0, "updates": 0}
        too_soon = any(row[count] - last[count] < INTERVAL for count in ("steps", "updates"))
        if too_soon or "entropy" not in row or not self._replay.ring.size:
            return
        self._rows.append(row)
        for name, ring in self._replay.rings().items():
            self._experience.take_in(name, ring)
        for check in list(self._checks):
            if diagnosis := check(self, row):
                self._checks.remove(check)
                # No line of code is to blame, so none is shown.
                text = f"At step {row['steps']:,}, {diagnosis}"
                warnings.warn_explicit(text, Diagnosis, "softac", 0, module=__name__)

    @property
    def _relabels(self) -> bool:
        return bool(self._replay.hindsight and self._replay.hindsight.share)

    @property
    def _improving(self) -> bool:
        before, now = (self._rows[end].get("episode_return", 0.0) for end in (0, -1))
        return now > before + 0.05 * abs(before)

    def _no_signal(self, row: Row) -> str | None:
        waited = row["episodes"] >= PATIENT_EPISODES or row["steps"] >= PATIENT_STEPS
        if self._experience.has_signal or self._relabels or not waited:
            return None
        return (
            f"no reward signal has been seen yet: every reward in the replay is "
            f"{self._experience.rewards.low:g}, so no action looks better than another. Check the "
            "env's reward. If it is sparse, shape it, or add demonstrations or a warmup_policy."
        )

    def _runaway(self, row: Row) -> str | None:
        if self._config.temperature != "auto":
            return None
        # In the critics' units, which do not move with the scale of the rewards.
        logs = np.asarray(self._trainer.pipeline.state.log_temperature.params)
        self._coolest = np.minimum(self._coolest, logs)
        if self._improving:  # the values then grow fast, and the temperature with them
            return None
        reward = self._experience.rewards.magnitude
        # A discrete choice can be worth many rewards, and its entropy target is a high one.
        horizon = self._experience.horizon(self._replay.gamma)
        limits = [HOT] if self._trainer.interface.actions.box.size else []
        limits.append(max(HOT, horizon / 10))
        for kind, growth, limit in zip(_KINDS, logs - self._coolest, limits, strict=False):
            heat = np.array([each[f"{kind}temperature"] for each in self._rows])
            rising = len(heat) == LASTING and np.all(heat[1:] > RUNAWAY_PACE * heat[:-1])
            if rising and growth > math.log(RUNAWAY_GROWTH) and heat[-1] > limit * reward > 0:
                return (
                    f"the temperature is running away: it has reached {heat[-1]:.3g} and is still "
                    f"rising, while no reward is larger than {reward:.3g}. The policy's entropy, "
                    f"{row[f'{kind}entropy']:.3g}, cannot reach its target, and the entropy bonus "
                    "drowns the rewards. Lower target_entropy or discrete_entropy, raise "
                    "log_std_max, or fix the temperature."
                )
        return None

    def _pinned(self, row: Row) -> str | None:
        """Healthy bang-bang control still explores, so its noisy actions often leave the bounds."""
        config, ring = self._config, self._replay.ring
        entries = self._trainer.interface.actions.box.size
        warming_up = config.updates_from is not None and row["steps"] < warmup_for(config, None)
        if warming_up or not entries:
            return None
        share = np.mean(np.abs(ring.rows.action[latest_rows(ring, INTERVAL), :entries]) > AT_BOUND)
        self._pinned_checks = self._pinned_checks + 1 if share >= PINNED_SHARE else 0
        if self._pinned_checks < LASTING or self._improving:
            return None
        return (
            f"the actions are pinned to their bounds: {share:.0%} of the latest sit there, "
            "exploration noise and all, and the return has stopped rising. Unless that is the best "
            "policy, raise the temperature or target_entropy, lower learning_rate, or turn on "
            "normalize_observations and normalize_rewards."
        )

    def _far_values(self, row: Row) -> str | None:
        gamma, experience, value = self._replay.gamma, self._experience, row["target_q"]
        bonus = sum(
            row.get(f"{kind}temperature", 0) * max(abs(row.get(f"{kind}entropy", 0)), 1)
            for kind in _KINDS
        )
        self._largest_bonus = max(self._largest_bonus, bonus)
        returns = Span()
        for ring in self._replay.rings().values():
            returns = returns.including(experience.returns(ring, gamma))
        if not returns.magnitude or (self._relabels and not experience.has_signal):
            return None
        # Values start at 0, and take their time. Relabelled goals are reached more than real ones.
        settling = 2 * experience.horizon(gamma) / max(self._config.tau, USUAL_TAU)
        settled = row["updates"] > settling and not self._relabels
        slack = self._largest_bonus * experience.horizon(gamma)
        # One rare reward, which the sample has missed, can make a value.
        widest = returns.including(np.array([0.0, *experience.rewards]))
        margin = widest.magnitude / FAR + slack
        too_large = not FAR * widest.low - margin <= value <= FAR * widest.high + margin
        too_small = settled and FAR * (abs(value) + slack) < max(returns.low, -returns.high)
        self._far_checks = self._far_checks + 1 if too_large or too_small else 0
        shrinking = too_large and abs(value) < abs(self._rows[0]["target_q"])
        if self._far_checks < LASTING or shrinking:
            return None
        remedy = (
            "The critics are diverging: lower gamma, learning_rate or updates_per_step, or set "
            "critic_norm='layer'."
            if too_large
            else "The critics are not keeping up: raise learning_rate or tau, or turn on "
            "normalize_rewards."
        )
        return (
            f"the Q-values are far from the observed returns: they average {value:.3g}, but "
            f"the episodes allow only discounted returns from {returns.low:.3g} to "
            f"{returns.high:.3g}. {remedy}"
        )

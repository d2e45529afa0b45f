"""Decides when a run is evaluated and examined, and what goes into its folder."""

import time
from statistics import fmean

from softac.core.config import Config
from softac.core.errors import SoftacError
from softac.core.saving import Saved, Snapshot
from softac.runs.collector import RECENT_EPISODES
from softac.runs.diagnoses import Doctor
from softac.runs.environments import Environments
from softac.runs.evaluation import Evaluation, evaluate
from softac.runs.folder import RunFolder
from softac.runs.training import Trainer

POLICY_SHARE = 0.002  # of the time, at most, for the latest policy's file between checkpoints


def refuse_unrecorded(config: Config, usual: Config, envs: Environments, has_folder: bool) -> None:
    """Refuse settings for records and evaluations that will not be made."""
    reschedules = config.eval_every not in (0, usual.eval_every)
    sets_evaluation = reschedules or config.eval_episodes != usual.eval_episodes
    if not has_folder and config.checkpoint_seconds not in (0, usual.checkpoint_seconds):
        raise SoftacError("checkpoint_seconds has no effect without a run_dir. Give one.")
    if not has_folder and config.target_return is None:
        if sets_evaluation or config.log_every != usual.log_every:
            raise SoftacError(
                "log_every, eval_every and eval_episodes have no effect without a run_dir or a "
                "target_return. Give one, or leave them out."
            )
    elif sets_evaluation and (config.realtime or not envs.can_evaluate_aside):
        raise SoftacError(
            "eval_every and eval_episodes have no effect in real time, or with a lone env "
            "instance, which cannot be evaluated while it trains. Pass eval_env, or a function "
            "that makes the env."
        )


class Recorder(Saved):
    SAVED = ("eval_return", "_best", "_recorded", "_evaluated", "_evaluation_cost")

    def __init__(self, trainer: Trainer, envs: Environments, has_folder: bool) -> None:
        self._trainer, self._envs, self._config = trainer, envs, trainer.config
        self.folder: RunFolder | None = None
        config = self._config
        wanted = (has_folder or config.target_return is not None) and config.eval_every > 0
        self._evaluates = wanted and not config.realtime and envs.can_evaluate_aside
        self._score = "eval_return" if self._evaluates else "episode_return"
        self.eval_return: float | None = None
        self._evaluation: Evaluation | None = None
        self.reached_target = False
        self._best: float | None = None
        self._recorded = self._evaluated = 0  # at which step, last
        self._evaluation_cost = 0  # in env steps
        self._started = time.monotonic()
        self._untimed = 0  # the steps that came before that clock
        self._next_policy = 0.0  # when its file may be written again
        self._resumed = False  # and not yet taken up
        self._doctor = Doctor(trainer)

    @property
    def current_evaluation(self) -> Evaluation | None:
        """The latest, if no step has been taken since."""
        return self._evaluation if self._evaluated == self._trainer.steps else None

    def snapshot(self) -> Snapshot:
        return super().snapshot() | {
            "seconds": time.monotonic() - self._started,
            "untimed": self._untimed,
            "score": self._score,
        }

    def restore(self, snapshot: Snapshot) -> None:
        super().restore(snapshot)
        self._started, self._resumed = time.monotonic() - snapshot["seconds"], True
        self._untimed = snapshot["untimed"]
        if snapshot["score"] != self._score:  # the two do not compare
            self._best = None

    def start_afresh(self) -> None:
        self._recorded = self._evaluated = self._untimed = self._trainer.steps

    def take_up(self) -> None:
        """Before a resumed run first writes: its folder may hold what came after the checkpoint."""
        if self._resumed and self.folder:
            dropped = self.folder.rewind_metrics(self._recorded)
            for row in dropped:  # the best policy may be one of theirs
                if row.get("updates") and self._score in row and self._is_best(row[self._score]):
                    self._best = row[self._score]
            self._resumed = False

    def after_step(self) -> None:
        evaluation_due = self._evaluation_is_due()
        if evaluation_due or self._passed(self._config.log_every, self._recorded):
            self._record(evaluation_due)

    def at_end(self, new_steps: int) -> None:
        """Record the last step of a `learn` call."""
        # A call's result deserves its chance to be the best. But a loop of short calls must not
        # spend its time evaluating, so the call must be a fair share of the whole run.
        steps = self._trainer.steps
        if not self.folder:
            if self._passed(self._config.log_every, self._recorded):
                self._record(self._evaluation_is_due(), at_end=True)
        elif steps > self._recorded:
            self._next_policy = 0.0
            deserved = self._evaluates and 10 * new_steps >= steps
            self._record(self._evaluation_is_due() or deserved, at_end=True)
        else:
            self.save_latest()

    def save_latest(self) -> None:
        """Until some policy has a score, the latest one is also the best."""
        if self.folder:
            started = time.monotonic()
            self.folder.save_policy(self._trainer.pipeline.policy, best=False)
            if self._best is None:
                self.folder.save_policy(self._trainer.pipeline.policy, best=True)
            self._next_policy = started + (time.monotonic() - started) / POLICY_SHARE

    def _passed(self, every: int, since: int) -> bool:
        return self._trainer.steps // every > since // every

    def _evaluation_is_due(self) -> bool:
        config = self._config
        if not self._evaluates:
            return False
        if self._passed(config.eval_every, self._evaluated):
            return True
        # A target is looked for more often, but never with more steps than the training takes.
        affordable = self._trainer.steps - self._evaluated >= self._evaluation_cost
        looking = config.target_return is not None and self._trainer.pipeline.updates_launched > 0
        return looking and affordable and self._passed(config.log_every, self._recorded)

    def _record(self, with_evaluation: bool, at_end: bool = False) -> None:
        config, collector, pipeline = self._config, self._trainer.collector, self._trainer.pipeline
        all_landed = with_evaluation or at_end or config.realtime
        if with_evaluation:
            self._trainer.settle()
        if time.monotonic() >= self._next_policy:
            self.save_latest()
        row = {
            "steps": self._trainer.steps,
            "episodes": collector.episodes,
            "seconds": round(time.monotonic() - self._started, 3),
            "timed_steps": self._trainer.steps - self._untimed,
            **collector.recent_means(),
            **pipeline.take_metrics(all_landed=all_landed),
        }
        if with_evaluation:
            result = evaluate(pipeline.policy, self._envs.evaluation, config.eval_episodes)
            row |= {"eval_return": result.mean, "eval_std": result.std}
            row["eval_length"] = fmean(result.lengths)
            if result.success_rate is not None:
                row["eval_success_rate"] = result.success_rate
            self.eval_return, self._evaluated = result.mean, self._trainer.steps
            self._evaluation = result
            self._evaluation_cost = sum(result.lengths) // config.action_repeat

        # Returns earned by the warm-up say nothing about the actor.
        score = row.get(self._score) if row["updates"] else None
        if score is not None and config.target_return is not None and score >= config.target_return:
            self.reached_target = self._evaluates or collector.episodes >= RECENT_EPISODES
        if self.folder:
            if score is not None and self._is_best(score):
                scorer = None if all_landed else self._trainer.acting
                self.folder.save_policy(scorer or pipeline.policy, best=True)
                self._best = score
            self.folder.log(row)
        self._recorded = self._trainer.steps
        self._doctor.examine(row)

    def _is_best(self, score: float) -> bool:
        return self._best is None or score > self._best

"""Decides what goes into a run folder, and when."""

import math
import time

from softac.runs.environments import Environments
from softac.runs.evaluation import evaluate
from softac.runs.folder import RunFolder
from softac.runs.training import Trainer


class Recorder:
    def __init__(self, folder: RunFolder, trainer: Trainer, envs: Environments) -> None:
        self.folder = folder
        self._trainer, self._envs, self._config = trainer, envs, trainer.config
        self._evaluates = self._config.eval_every > 0 and not envs.shared
        self._best = -math.inf
        self._started = time.monotonic()
        self.save_latest()

    def after_step(self) -> None:
        steps = self._trainer.steps
        evaluation_due = self._evaluates and steps % self._config.eval_every == 0
        if evaluation_due or steps % self._config.log_every == 0:
            self._record(evaluation_due)

    def at_end(self, new_steps: int) -> None:
        """Record the last step of a `learn` call, in place of `after_step`."""
        # A call's result deserves its chance to be the best. But a loop of short calls must not
        # spend its time evaluating, so the call must be a fair share of the whole run.
        steps, every = self._trainer.steps, self._config.eval_every
        self._record(self._evaluates and (10 * new_steps >= steps or steps % every == 0))

    def save_latest(self) -> None:
        """Until some policy has a score, the latest one is also the best."""
        self.folder.save(self._trainer.pipeline.actor, best=False)
        if self._best == -math.inf:
            self.folder.save(self._trainer.pipeline.actor, best=True)

    def _record(self, with_evaluation: bool) -> None:
        collector, pipeline = self._trainer.collector, self._trainer.pipeline
        pipeline.wait()
        self.save_latest()
        row = {
            "steps": self._trainer.steps,
            "updates": pipeline.updates,
            "episodes": collector.episodes,
            "seconds": round(time.monotonic() - self._started, 3),
            **collector.recent_means(),
            **pipeline.take_metrics(),
        }
        if with_evaluation:
            result = evaluate(pipeline.actor, self._envs.evaluation, self._config.eval_episodes)
            row |= {"eval_return": result.mean, "eval_std": result.std}

        score = row.get("eval_return" if self._evaluates else "episode_return", -math.inf)
        # Returns earned by warm-up noise say nothing about the actor.
        if score > self._best and pipeline.updates > 0:
            self._best = score
            self.folder.save(pipeline.actor, best=True)
        self.folder.log(row)

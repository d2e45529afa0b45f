"""Decides what goes into a run folder, and when."""

import math
import os
import time
from pathlib import Path

from softac.core.config import Config
from softac.core.errors import SoftacError
from softac.runs.environments import Environments
from softac.runs.evaluation import evaluate
from softac.runs.folder import RunFolder
from softac.runs.training import Trainer


class Recorder:
    def __init__(self, path: Path, preset: str, trainer: Trainer, envs: Environments) -> None:
        self._trainer, self._envs, self._config = trainer, envs, trainer.config
        self._evaluates = self._config.eval_every > 0 and not envs.shared
        self._folder = RunFolder(path, envs.name, preset, self._config)  # once nothing can refuse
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
        self._folder.save(self._trainer.pipeline.actor, best=False)
        if self._best == -math.inf:
            self._folder.save(self._trainer.pipeline.actor, best=True)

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
            self._folder.save(pipeline.actor, best=True)
        self._folder.log(row)


def make_recorder(
    run_dir: str | os.PathLike[str] | None, preset: str, trainer: Trainer, envs: Environments
) -> Recorder | None:
    """None if there is no folder. Settings for what cannot be recorded are refused."""
    config, usual = trainer.config, Config()
    reschedules = config.eval_every not in (0, usual.eval_every)
    sets_evaluation = reschedules or config.eval_episodes != usual.eval_episodes
    if run_dir is None:
        if sets_evaluation or config.log_every != usual.log_every:
            raise SoftacError(
                "log_every, eval_every and eval_episodes have no effect without a run_dir. "
                "Give one, or leave them out."
            )
        return None
    if sets_evaluation and envs.shared:
        raise SoftacError(
            "eval_every and eval_episodes have no effect with a lone env instance, which cannot "
            "be evaluated while it trains. Pass eval_env, or a function that makes the env."
        )
    # Absolute, so that the run stays put if the program changes directory.
    return Recorder(Path(run_dir).expanduser().absolute(), preset, trainer, envs)

"""Decides when a run is evaluated, and what goes into its folder."""

import math
import time

from softac.core.config import Config
from softac.core.errors import SoftacError
from softac.runs.collector import RECENT_EPISODES
from softac.runs.environments import Environments
from softac.runs.evaluation import evaluate
from softac.runs.folder import RunFolder
from softac.runs.training import Trainer


def evaluates(config: Config, envs: Environments, has_folder: bool) -> bool:
    """Whether a run is evaluated as it goes. Settings for what will not happen are refused."""
    usual = Config()
    reschedules = config.eval_every not in (0, usual.eval_every)
    sets_evaluation = reschedules or config.eval_episodes != usual.eval_episodes
    if not has_folder and config.target_return is None:
        if sets_evaluation or config.log_every != usual.log_every:
            raise SoftacError(
                "log_every, eval_every and eval_episodes have no effect without a run_dir or a "
                "target_return. Give one, or leave them out."
            )
        return False
    possible = envs.can_evaluate_aside and not config.realtime
    if sets_evaluation and not possible:
        raise SoftacError(
            "eval_every and eval_episodes have no effect in real time, or with a lone env "
            "instance, which cannot be evaluated while it trains. Pass eval_env, or a function "
            "that makes the env."
        )
    return possible and config.eval_every > 0


class Recorder:
    def __init__(
        self, trainer: Trainer, envs: Environments, folder: RunFolder | None, evaluating: bool
    ) -> None:
        self._trainer, self._envs, self._config = trainer, envs, trainer.config
        self._folder, self._evaluates = folder, evaluating
        self.eval_return: float | None = None
        self.reached_target = False
        self._best = -math.inf
        self._recorded = self._evaluated = 0  # at which step, last
        self._evaluation_cost = 0  # in env steps
        self._started = time.monotonic()
        self.save_latest()

    def after_step(self) -> None:
        if self._folder or self._config.target_return is not None:
            evaluation_due = self._evaluation_is_due()
            if evaluation_due or self._passed(self._config.log_every, self._recorded):
                self._record(evaluation_due)

    def at_end(self, new_steps: int) -> None:
        """Record the last step of a `learn` call."""
        # A call's result deserves its chance to be the best. But a loop of short calls must not
        # spend its time evaluating, so the call must be a fair share of the whole run.
        steps = self._trainer.steps
        if self._folder and steps > self._recorded:
            self._record(self._evaluation_is_due() or (self._evaluates and 10 * new_steps >= steps))

    def save_latest(self) -> None:
        """Until some policy has a score, the latest one is also the best."""
        if self._folder:
            self._folder.save(self._trainer.pipeline.actor, best=False)
            if self._best == -math.inf:
                self._folder.save(self._trainer.pipeline.actor, best=True)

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
        looking = config.target_return is not None and self._trainer.pipeline.chunks_launched > 0
        return looking and affordable and self._passed(config.log_every, self._recorded)

    def _record(self, with_evaluation: bool) -> None:
        config, collector, pipeline = self._config, self._trainer.collector, self._trainer.pipeline
        self._trainer.settle()
        self.save_latest()
        self._recorded = self._trainer.steps
        row = {
            "steps": self._trainer.steps,
            "updates": pipeline.updates,
            "episodes": collector.episodes,
            "seconds": round(time.monotonic() - self._started, 3),
            **collector.recent_means(),
            **pipeline.take_metrics(),
        }
        if with_evaluation:
            result = evaluate(pipeline.actor, self._envs.evaluation, config.eval_episodes)
            row |= {"eval_return": result.mean, "eval_std": result.std}
            self.eval_return, self._evaluated = result.mean, self._trainer.steps
            self._evaluation_cost = sum(result.lengths) // config.action_repeat

        score = row.get("eval_return" if self._evaluates else "episode_return", -math.inf)
        if pipeline.updates == 0:  # returns earned by the warm-up say nothing about the actor
            score = -math.inf
        if config.target_return is not None and score >= config.target_return:
            self.reached_target = self._evaluates or collector.episodes >= RECENT_EPISODES
        if self._folder:
            if score > self._best:
                self._best = score
                self._folder.save(pipeline.actor, best=True)
            self._folder.log(row)

"""Training in envs that softac steps."""

from softac.core.randomness import Purpose, generator
from softac.envs.checked import CheckedEnvs
from softac.runs.training import Trainer


class Stepper:
    def __init__(self, trainer: Trainer, envs: CheckedEnvs) -> None:
        self.trainer, self.envs = trainer, envs
        self.target = 0  # `learn` raises it, so that a vector env's overshoot does not add up
        self._needs_seed = True

    def step(self) -> None:
        """Step every env once, and launch the chunks that this makes due."""
        trainer, collector, envs, seed = self.trainer, self.trainer.collector, self.envs, None
        if self._needs_seed:
            seed = int(generator(trainer.config.seed, Purpose.ENV, trainer.steps).integers(2**31))
        for lane, observation in envs.begin(seed, trainer.steps).items():
            collector.start(lane, observation)
        self._needs_seed = False
        actions = collector.actions(trainer.actor(envs.time_limit), envs.latest)
        for lane, step in envs.step(actions, trainer.steps).items():
            collector.record(lane, step)
        trainer.catch_up()

    def abandon_episodes(self) -> None:
        self.trainer.collector.abandon_episodes()
        self._needs_seed = True  # or training would replay the starts of an evaluation's seed

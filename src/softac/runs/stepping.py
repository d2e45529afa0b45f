"""Training in envs that softac steps."""

from softac.core.saving import Snapshot
from softac.envs.checked import LONGEST_REWIND, CheckedEnvs
from softac.runs.training import Trainer


class Stepper:
    def __init__(self, trainer: Trainer, envs: CheckedEnvs) -> None:
        self.trainer, self.envs = trainer, envs
        self._needs_seed = True
        self._parting: Snapshot | None = None

    def step(self) -> None:
        """Step every env once, and launch the chunks that this makes due."""
        try:
            self._collect()
        except BaseException:
            # The env may have moved without our hearing of it, so the next step must not follow on.
            self.abandon_episodes()
            raise
        self.trainer.catch_up()

    def _collect(self) -> None:
        trainer, collector, envs = self.trainer, self.trainer.collector, self.envs
        seed = trainer.env_seed() if self._needs_seed else None
        for lane, observation in envs.begin(seed, trainer.steps).items():
            collector.start(lane, observation)
        self._needs_seed = False
        actions = collector.actions(trainer.actor(), envs.latest)
        for lane, step in envs.step(actions, trainer.steps).items():
            collector.record(lane, step)

    def abandon_episodes(self) -> None:
        self.trainer.collector.abandon_episodes()
        self._needs_seed = True  # or training would replay the starts of an evaluation's seed

    def leave_envs(self) -> None:
        """Take their last snapshot, since a closed env cannot be asked for one."""
        self._parting = self.snapshot()

    def snapshot(self) -> Snapshot:
        return self._parting or {
            "under_way": not self._needs_seed,
            "envs": None if self._needs_seed else self.envs.snapshot(),
        }

    def restore(self, snapshot: Snapshot) -> str | None:
        """If the open episodes cannot go on, the reason."""
        obstacle = None
        if snapshot["envs"] and self.envs.fleet.rewindable:
            self._needs_seed = not self.envs.rewind(snapshot["envs"])
            obstacle = "played again, the env's last episode went another way"
        elif snapshot["under_way"]:
            obstacle = (
                f"softac can rewind only plain envs that it built, and by {LONGEST_REWIND:,} steps"
            )
        if not self._needs_seed:
            return None
        self.abandon_episodes()
        return obstacle

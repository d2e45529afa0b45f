"""All the parts of a run, put together: what a checkpoint holds, and when one is made."""

import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from softac.core.config import Config
from softac.core.errors import SoftacError
from softac.core.randomness import Purpose, generator
from softac.core.saving import Snapshot
from softac.learner.model import Model
from softac.replay.replay import Replay
from softac.runs.collector import Collector
from softac.runs.compiled import Loop
from softac.runs.environments import Environments
from softac.runs.folder import RunFolder, config_record
from softac.runs.hardware import enable_compile_cache
from softac.runs.pipeline import Pipeline
from softac.runs.plant import Plant
from softac.runs.recorder import Recorder
from softac.runs.rolling import Roller
from softac.runs.stepping import Stepper
from softac.runs.training import Trainer

SAVING_SHARE = 0.01  # of the time, at most, for periodic checkpoints
REALTIME_GRACE = 20  # periods, after which an endless episode is saved all the same


class Run:
    def __init__(self, preset: str, config: Config, envs: Environments, has_folder: bool) -> None:
        self.config, self.envs = config, envs
        self.record = config_record(envs.name.name, preset, config)
        model = Model(config, envs.interface)
        self.replay = Replay(config, envs.interface, envs.goals)
        self.collector = Collector(
            config, envs.interface, self.replay, model.policy_head.noise_size, envs.time_limit
        )
        enable_compile_cache()
        self.pipeline = Pipeline(model, envs.name)
        envs.step_on(self.pipeline.device)
        self.trainer = Trainer(config, envs.interface, self.collector, self.pipeline)
        self.driver: Plant | Stepper | Roller
        if not envs.training:
            self.driver = Plant(self.trainer)
        elif envs.jax_env and config.compile_loop:
            self.driver = Roller(self.trainer, Loop(model, envs.jax_env))
        else:
            self.driver = Stepper(self.trainer, envs.training)
        self.recorder = Recorder(self.trainer, envs, has_folder)
        self.acting_rng = generator(config.seed, Purpose.ACTING)
        self.folders: dict[Path, RunFolder] = {}  # all that this run may save into
        self._next_checkpoint = time.monotonic() + config.checkpoint_seconds

    @property
    def folder(self) -> RunFolder | None:
        """The run's own, where it is recorded."""
        return self.recorder.folder

    @property
    def whereabouts(self) -> str:
        """Where and how it trains, in a sentence."""
        config, kind = self.config, self.pipeline.device.device_kind
        device = config.device if kind == "cpu" else f"{config.device} ({kind})"
        envs = "1 env" if config.num_envs == 1 else f"{config.num_envs:,} envs"
        loop = "in the compiled loop" if isinstance(self.driver, Roller) else "stepped from Python"
        return f"Training on {device} in {config.precision}, with {envs} {loop}."

    def record_in(self, path: Path, history: RunFolder | None = None) -> None:
        """A new folder starts with the metrics and the best policy of `history`."""
        is_new = path not in self.folders
        self.recorder.folder = folder = self._folder_at(path)
        if is_new:
            folder.copy_records(history, self.pipeline.policy)
            folder.save_policy(self.pipeline.policy, best=False)

    def hold_folder(self) -> ExitStack:
        """Keep other processes out until the result is closed."""
        with ExitStack() as held:
            if self.folder:
                held.enter_context(self.folder.held())
                self.recorder.take_up()
                if not self.folder.checkpoint.manifest:
                    self.checkpoint()
            return held.pop_all()

    def after_step(self) -> None:
        self.recorder.after_step()
        if self.checkpoint_is_due():
            self.checkpoint()

    def checkpoint_is_due(self) -> bool:
        return bool(self.folder) and time.monotonic() >= self._next_checkpoint + self._grace()

    def checkpoint(self) -> None:
        if self.folder and self.config.checkpoint_seconds:
            self.trainer.settle()
            started = time.monotonic()
            self._write(self.folder)
            took = time.monotonic() - started
            pause = max(self.config.checkpoint_seconds, took / SAVING_SHARE)
            self._next_checkpoint = started + took + pause

    def save(self, path: Path) -> None:
        self.pipeline.wait()
        folder = self._folder_at(path)
        with folder.held():
            if folder is self.folder:
                self.recorder.take_up()
            else:
                folder.copy_records(self.folder, self.pipeline.policy)
            self._write(folder)

    def leave_envs(self) -> None:
        """Close them. The run can still be saved."""
        with closing(self.envs), suppress(SoftacError):  # whose workers may be gone already
            if not isinstance(self.driver, Plant):
                self.driver.leave_envs()

    def snapshot(self) -> Snapshot:
        parts = ("replay", "collector", "pipeline", "trainer", "driver", "recorder")
        snapshot: Snapshot = {name: getattr(self, name).snapshot() for name in parts}
        trainer = self.trainer
        totals = {"target": min(trainer.target, trainer.steps), "planned": trainer.planned}
        snapshot["driver"] |= totals | {"time_limit": self.collector.time_limit}
        return snapshot | {"acting_generator": self.acting_rng.bit_generator.state}

    def _grace(self) -> float:
        """A save can outlast a control period, so in real time it waits for an episode's end."""
        mid_episode = self.config.realtime and self.collector.mid_episode
        return REALTIME_GRACE * self.config.checkpoint_seconds if mid_episode else 0.0

    def _folder_at(self, path: Path) -> RunFolder:
        if path not in self.folders:
            self.folders[path] = RunFolder.create(path, self.record)
        return self.folders[path]

    def _write(self, folder: RunFolder) -> None:
        about: dict[str, Any] = {
            "config": self.record,
            "interface": self.envs.interface.to_json(),
            "is_run_folder": folder is self.folder,
        }
        folder.save_policy(self.pipeline.policy, best=False)
        folder.save_checkpoint(about, self.snapshot(), self.replay.rings())

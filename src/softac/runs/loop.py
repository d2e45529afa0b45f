"""One call of `learn`: the steps, those who watch them, and a clean stop."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeAlias

from softac.core.errors import SoftacError
from softac.runs.progress import Progress
from softac.runs.recorder import Recorder
from softac.runs.stepping import Stepper
from softac.runs.training import Trainer


class Status:
    """What a callback sees. Its values are always the current ones."""

    def __init__(self, trainer: Trainer, recorder: Recorder) -> None:
        self._trainer, self._recorder = trainer, recorder
        self.stopped = False

    @property
    def steps(self) -> int:
        return self._trainer.steps

    @property
    def updates(self) -> int:
        return self._trainer.pipeline.updates

    @property
    def episodes(self) -> int:
        return self._trainer.collector.episodes

    @property
    def episode_return(self) -> float | None:
        """The mean of the last ten training episodes, once one has ended."""
        return self._trainer.collector.recent_means().get("episode_return")

    @property
    def eval_return(self) -> float | None:
        """The mean of the latest periodic evaluation, once there is one."""
        return self._recorder.eval_return

    def stop(self) -> None:
        """End this call of `learn`. Another can go on from here."""
        self.stopped = True


Callback: TypeAlias = Callable[[Status], object]


def learn(stepper: Stepper, steps: int, recorder: Recorder, callbacks: Sequence[Callback]) -> None:
    trainer = stepper.trainer
    stepper.target += steps
    if trainer.steps >= stepper.target:
        return
    first, status = trainer.steps, Status(trainer, recorder)
    progress = Progress(trainer.collector, stepper.target) if trainer.config.progress else None
    recorder.reached_target = False
    try:
        while trainer.steps < stepper.target and not (status.stopped or recorder.reached_target):
            before = trainer.steps
            stepper.step()
            if trainer.steps == before:
                continue
            if trainer.steps < stepper.target:
                recorder.after_step()
            if progress:
                progress.after_step()
            for callback in callbacks:
                callback(status)
        trainer.pipeline.wait()
        recorder.at_end(trainer.steps - first)
    except BaseException:
        # The env may have moved without our hearing of it, so the next step must not follow on.
        stepper.abandon_episodes()
        with suppress(SoftacError):  # the first error is the one to report
            trainer.pipeline.wait()
        recorder.save_latest()
        raise
    finally:
        stepper.target = min(stepper.target, trainer.steps)
        if progress:
            progress.close()

"""One call of `learn`: the steps, those who watch them, and a clean stop."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from typing import TypeAlias

from softac.core.errors import SoftacError
from softac.runs.progress import Progress
from softac.runs.recorder import Recorder
from softac.runs.run import Run
from softac.runs.signals import DeferredSignals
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


def learn(run: Run, stepper: Stepper, total: int, callbacks: Sequence[Callback]) -> None:
    trainer = run.trainer
    if trainer.steps >= total:
        stepper.target = max(stepper.target, total)
        return
    with DeferredSignals(also_sigterm=run.folder is not None) as signals, ExitStack() as cleanup:
        stepper.planned = total
        cleanup.enter_context(run.hold_folder())
        stepper.target = total
        if run.config.progress:
            progress = cleanup.enter_context(closing(Progress(trainer.collector, total)))
            callbacks = [lambda _: progress.after_step(), *callbacks]
        try:
            _steps(run, stepper, callbacks, signals)
        except BaseException as error:
            _save_in_passing(run, error)
            raise
        finally:
            stepper.target = min(total, trainer.steps)
        stepper.planned = stepper.target
        run.checkpoint()


def _steps(
    run: Run, stepper: Stepper, callbacks: Sequence[Callback], signals: DeferredSignals
) -> None:
    trainer, recorder = run.trainer, run.recorder
    first, status = trainer.steps, Status(trainer, recorder)
    recorder.reached_target = False
    while trainer.steps < stepper.target and not (status.stopped or recorder.reached_target):
        signals.deliver()
        before = trainer.steps
        stepper.step()
        if trainer.steps > before:  # a vector env may have spent the step on resets
            if trainer.steps < stepper.target:
                run.after_step()
            for callback in callbacks:
                callback(status)
    trainer.pipeline.wait()
    recorder.at_end(trainer.steps - first)


def _save_in_passing(run: Run, error: BaseException) -> None:
    """`error` is the one to report, whatever else goes wrong."""
    with suppress(SoftacError):
        run.pipeline.wait()
    try:
        run.recorder.save_latest()
        run.checkpoint()
    except SoftacError as failure:
        error.add_note(f"The run could not be saved either. {failure}")

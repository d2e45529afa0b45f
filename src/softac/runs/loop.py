"""One call of `learn`: the steps, those who watch them, and a clean stop."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress

from softac.core.errors import SoftacError
from softac.runs.progress import Progress
from softac.runs.recorder import Recorder
from softac.runs.rolling import Roller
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


type Callback = Callable[[Status], object]


def learn(run: Run, stepper: Stepper | Roller, total: int, callbacks: Sequence[Callback]) -> None:
    trainer, recorder = run.trainer, run.recorder
    if trainer.steps >= total:
        trainer.target = max(trainer.target, total)
        return
    with (
        DeferredSignals(also_sigterm=run.folder is not None) as signals,
        _learning(run, total) as watchers,
    ):
        status, callbacks = Status(trainer, recorder), [*watchers, *callbacks]
        while trainer.steps < total and not (status.stopped or recorder.reached_target):
            signals.deliver()
            before = trainer.steps
            stepper.step()
            if trainer.steps > before:  # a vector env may have spent the step on resets
                if trainer.steps < total:
                    run.after_step()
                for callback in callbacks:
                    callback(status)


def learn_together(runs: Sequence[Run], total: int) -> None:
    """Runs that differ only in their seeds, in one compiled loop."""
    first, *others = rollers = rollers_of(runs)
    furthest = max(run.trainer.steps for run in runs)
    for run, roller in zip(runs, rollers, strict=True):  # a kill may have come between their saves
        learn(run, roller, min(furthest, total), ())
    if not all(map(first.in_step_with, others)):
        raise SoftacError("These runs have drifted apart, so each must go on alone.")
    with DeferredSignals(also_sigterm=True) as signals, ExitStack() as stack:
        for run in runs:
            stack.enter_context(_learning(run, total))
        while first.trainer.steps < total:
            signals.deliver()
            first.step_with(others)
            saving = runs[0].checkpoint_is_due()  # all at one step, so that they stay in step
            for run in runs if first.trainer.steps < total else ():
                run.recorder.after_step()
                if saving:
                    run.checkpoint()


def rollers_of(runs: Sequence[Run]) -> list[Roller]:
    rollers = [run.driver for run in runs if isinstance(run.driver, Roller)]
    if len(rollers) < len(runs) or runs[0].config.target_return is not None:
        raise SoftacError(
            "Seeds can train together only in a JAX env's compiled loop, and with no "
            "target_return. Leave together (--together) out."
        )
    return rollers


@contextmanager
def _learning(run: Run, total: int) -> Iterator[list[Callback]]:
    """All that comes before and after the steps. It gives the run's own callbacks."""
    trainer, watchers = run.trainer, list[Callback]()
    trainer.planned, first = total, trainer.steps
    with run.hold_folder() as cleanup:
        trainer.target, run.recorder.reached_target = total, False
        if run.config.progress:
            print(run.whereabouts, file=sys.stderr)
            progress = cleanup.enter_context(closing(Progress(trainer.collector, total)))
            watchers.append(lambda _: progress.after_step())
        try:
            yield watchers
            trainer.pipeline.wait()
            run.recorder.at_end(trainer.steps - first)
        except BaseException as error:
            _save_in_passing(run, error)
            raise
        finally:
            trainer.target = min(total, trainer.steps)
        trainer.planned = trainer.target
        run.checkpoint()


def _save_in_passing(run: Run, error: BaseException) -> None:
    """`error` is the one to report, whatever else goes wrong."""
    with suppress(SoftacError):
        run.pipeline.wait()
    try:
        run.recorder.save_latest()
        run.checkpoint()
    except SoftacError as failure:
        error.add_note(f"The run could not be saved either. {failure}")

"""One call of `learn`: the steps, those who watch them, and a clean stop."""

from contextlib import suppress

from softac.core.errors import SoftacError
from softac.runs.progress import Progress
from softac.runs.recorder import Recorder
from softac.runs.training import Trainer


def learn(trainer: Trainer, steps: int, recorder: Recorder | None) -> None:
    end = trainer.steps + steps
    progress = Progress(trainer.collector, end) if trainer.config.progress else None
    watchers = [watcher for watcher in (recorder, progress) if watcher is not None]
    try:
        trainer.step()
        while trainer.steps < end:
            for watcher in watchers:
                watcher.after_step()
            trainer.step()
        trainer.pipeline.wait()
        if recorder:
            recorder.at_end(steps)
    except BaseException:
        # The env may have moved without our hearing of it, so the next step must not follow on.
        trainer.collector.abandon_episode()
        with suppress(SoftacError):  # the first error is the one to report
            trainer.pipeline.wait()
        if recorder:
            recorder.save_latest()
        raise
    finally:
        if progress:
            progress.close()

"""Hands jobs to workers, here or on a cluster, and skips those that are done."""

import threading
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Protocol, Self

from softac.core.errors import SoftacError
from softac.core.kinds import count
from softac.experiments.jobs import Job, Outcome, read_scores
from softac.experiments.processes import LocalWorkers


class Workers(Protocol):
    size: int

    def start(self) -> None: ...

    def run(self, job: Job, folder: Path | None) -> Outcome:
        """Blocks, and is called from up to `size` threads at once."""

    def interrupt(self) -> None:
        """Make the calls of `run` return."""

    def close(self) -> None: ...


class Runner:
    def __init__(self, ray: str | None, workers: int | None, runs: int) -> None:
        size = count(1, 4_096).or_word(None).check("workers", workers)
        self._workers: Workers
        if ray is None:
            self._workers = LocalWorkers(size, runs)
        else:
            from softac.experiments.cluster import RayWorkers  # Ray is an extra

            self._workers = RayWorkers(str(ray), size, runs)
        self.size = self._workers.size
        self._threads = ThreadPoolExecutor(self.size)
        self._started, self._stopping = False, threading.Event()

    def submit(self, job: Job, folder: Path) -> Future[Outcome]:
        if (score := read_scores(folder).get(job.steps)) is None:
            return self._send(job, folder)
        done: Future[Outcome] = Future()
        done.set_result(Outcome(score))
        return done

    def require_any_to_start(self, jobs: Iterable[Job]) -> None:
        """Some refusals need the env. A worker builds it, since the driver may be unable to."""
        refusals = []
        for job in jobs:
            outcome = self._send(job, None).result()
            if not outcome.refused:
                return
            refusals.append(outcome.error)
        raise SoftacError(refusals[0])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if error is not None:
                self._stopping.set()
                self._threads.shutdown(wait=False, cancel_futures=True)
                self._workers.interrupt()
            self._threads.shutdown()
        finally:
            self._workers.close()

    def _send(self, job: Job, folder: Path | None) -> Future[Outcome]:
        if not self._started:
            self._workers.start()
            self._started = True
        return self._threads.submit(self._run, job, folder)

    def _run(self, job: Job, folder: Path | None) -> Outcome:
        outcome = self._workers.run(job, folder)
        if outcome.died and not self._stopping.is_set():  # it may not have been the run's fault
            outcome = self._workers.run(job, folder)
        return outcome

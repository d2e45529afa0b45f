"""Workers on this machine, as their driver sees them."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from queue import LifoQueue

import cloudpickle

from softac.core.allowance import allowed_cores
from softac.core.errors import SoftacError
from softac.experiments.cores import usable_cores
from softac.experiments.jobs import Job, Outcome
from softac.experiments.memory import MemoryBudget

SECONDS_TO_SAVE = 30


def registered_spec(job: Job) -> object:
    """The driver's program may have registered the id, which a worker would not know."""
    gymnasium = sys.modules.get("gymnasium")
    return (gymnasium and isinstance(job.env, str) and gymnasium.registry.get(job.env)) or None


def pickled(*parts: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(parts))
    except (pickle.PicklingError, TypeError) as error:
        raise SoftacError(
            f"The env or a function cannot be sent to a worker: {error}. Name it as "
            "'path/to/file.py:Name'."
        ) from error


class Worker:
    """A process that makes one run after another, and is replaced if it dies.

    It is a new program, and not multiprocessing's spawn, which would run the user's script again
    and load NumPy before the process is pinned.
    """

    def __init__(self, directory: Path | None = None) -> None:
        self._directory, self._stopped = directory, False
        self._process = self._start()

    def run(self, job: Job, spec: object, folder: Path | None) -> Outcome:
        order = pickled(job, spec, folder)
        if self._process.poll() is not None and not self._stopped:
            self.close()
            self._process = self._start()
        process = self._process
        assert process.stdin and process.stdout  # noqa: PT018
        try:
            pickle.dump(order, process.stdin)
            process.stdin.flush()
            outcome: Outcome = pickle.load(process.stdout)
        except OSError, EOFError, pickle.UnpicklingError:
            code = process.wait()
            cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            return Outcome(error=f"Its process died ({cause}).", died=True)
        return outcome

    def interrupt(self) -> None:
        """A run that is under way saves itself first."""
        self._stopped = True
        self._process.terminate()

    def end(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(SECONDS_TO_SAVE)
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()

    def _start(self) -> subprocess.Popen[bytes]:
        # By default the first JAX process would take most of a GPU's memory.
        environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **os.environ}
        environment["PYTHONPATH"] = os.pathsep.join(path or "." for path in map(str, sys.path))
        return subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "softac.experiments.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=self._directory,
            env=environment,
        )


class LocalWorkers:
    def __init__(self, size: int | None, runs: int) -> None:
        self.size = min(size or allowed_cores(len(usable_cores())), runs)
        self._workers: Sequence[Worker] = ()
        self._idle: LifoQueue[Worker] = LifoQueue()
        self._memory = MemoryBudget(self._run) if size is None and self.size > 1 else None

    def start(self) -> None:
        """All at once, so that they load JAX side by side."""
        self._workers = [Worker() for _ in range(self.size)]
        for worker in self._workers:
            self._idle.put(worker)

    def run(self, job: Job, folder: Path | None) -> Outcome:
        if self._memory is None:
            return self._run(job, folder)
        if folder is None:
            return self._memory.probe(job)
        with self._memory.room_for(job):
            return self._run(job, folder)

    def interrupt(self) -> None:
        for worker in self._workers:
            worker.interrupt()
        for worker in self._workers:
            worker.end()

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _run(self, job: Job, folder: Path | None = None) -> Outcome:
        worker = self._idle.get()
        try:
            return worker.run(job, registered_spec(job), folder)
        finally:
            self._idle.put(worker)

"""Workers on a Ray cluster. Each run is a task, which drives a worker as a local sweep does."""

import logging
import os
import pickle
import socket
import tempfile
import threading
from contextlib import closing
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

from softac import __version__
from softac.core.errors import SoftacError, how_to_install
from softac.experiments.jobs import Job, Outcome
from softac.experiments.processes import Worker, pickled, registered_spec
from softac.experiments.shipping import Files, pack_folder, pack_inputs, replace_folder, unpack

try:
    import ray
except ImportError as missing:
    raise SoftacError(f"A cluster needs Ray. {how_to_install('ray')}") from missing

RETRIES, SECONDS_TO_ANSWER = 3, 3
# How an HTTP/2 client opens, and the type of frame with which a gRPC server answers.
_GREETING, _SETTINGS_FRAME = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0", b"\4"


class RayWorkers:
    def __init__(self, address: str, size: int | None, runs: int) -> None:
        self._connected_here = not ray.is_initialized()
        if self._connected_here:
            _connect(address)
        self.size = min(size or max(int(ray.cluster_resources().get("CPU", 0)), 1), runs)
        self._task = ray.remote(num_cpus=1, max_retries=RETRIES)(_run_on_node)
        self._stopping = threading.Event()

    def start(self) -> None:
        """Ray starts a worker when a task needs one."""

    def run(self, job: Job, folder: Path | None) -> Outcome:
        shipped, inputs = pack_inputs(job)
        order = pickled(shipped, registered_spec(job))
        task = self._task.remote(__version__, order, inputs, folder and pack_folder(folder))
        try:
            while not ray.wait([task], timeout=0.2)[0]:
                if self._stopping.is_set():
                    ray.cancel(task, force=True)
                    return Outcome(error="It was interrupted.")
            outcome, files = ray.get(task)
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            return Outcome(error=f"Ray could not make the run: {cause}")
        if folder and files:
            replace_folder(folder, files)
        return cast(Outcome, outcome)

    def interrupt(self) -> None:
        self._stopping.set()

    def close(self) -> None:
        if self._connected_here:
            ray.shutdown()


def _run_on_node(version: str, order: bytes, inputs: Files, so_far: Any) -> tuple[Outcome, Files]:
    if version != __version__:
        error = f"The driver has softac {version}, but a node has {__version__}. Install the same."
        return Outcome(error=error, refused=True), {}
    job, spec = pickle.loads(order)
    with tempfile.TemporaryDirectory(prefix="softac-") as scratch:
        directory, folder = Path(scratch, "inputs"), Path(scratch, "run")
        directory.mkdir()
        unpack(inputs, directory)
        unpack(so_far or {}, folder)
        with closing(Worker(directory)) as worker:
            outcome = worker.run(job, spec, None if so_far is None else folder)
        return outcome, pack_folder(folder)


def _connect(address: str) -> None:
    if address != "auto":
        _require_answer(address)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError, ImportError, ray.exceptions.RayError) as error:
        raise SoftacError(f"Cannot join the Ray cluster at {address}: {error}") from error


def _require_answer(address: str) -> None:
    """Ray itself would try for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise SoftacError(f"A Ray address is HOST:PORT, ray://HOST:PORT or auto, not {address!r}.")
    try:
        with socket.create_connection((host, port), SECONDS_TO_ANSWER) as connection:
            if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
                connection.sendall(_GREETING)
                if connection.recv(4)[3:] != _SETTINGS_FRAME:
                    raise ConnectionError("another kind of server is there")
    except (OSError, UnicodeError) as error:
        raise SoftacError(
            f"No Ray cluster answers at {address} ({error}). Give the address that `ray start "
            "--head` printed, or leave --ray out to use this machine's cores."
        ) from error

"""Holds Ctrl-C and SIGTERM back until the step is over, so that a run stops in a whole state."""

import signal
import threading
from types import FrameType
from typing import Any, Self


class DeferredSignals:
    """A second signal is not held back, in case the env hangs."""

    def __init__(self, *, also_sigterm: bool) -> None:
        self._numbers = [signal.SIGINT, signal.SIGTERM] if also_sigterm else [signal.SIGINT]
        self._handlers: dict[int, Any] = {}
        self.pending: int | None = None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other gets signals
            for number in self._numbers:
                if signal.getsignal(number) not in (None, signal.SIG_IGN):
                    self._handlers[number] = signal.signal(number, self._hear)
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if error is None:
            self.deliver()

    def deliver(self) -> None:
        """Pass a waiting signal to the program's own handler. With none, exit as it would."""
        number, self.pending = self.pending, None
        if number is None:
            return
        if not callable(self._handlers[number]):
            raise SystemExit(128 + number)  # unlike dying outright, this lets envs be closed
        self._handlers[number](number, None)

    def _hear(self, number: int, _: FrameType | None) -> None:
        repeated, self.pending = self.pending is not None, number
        if repeated:
            self.deliver()

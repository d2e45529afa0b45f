"""Holds runs back until their replays fit in this machine's memory together."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from softac.core.allowance import replay_allowance
from softac.experiments.jobs import Job, Outcome
from softac.experiments.names import as_text


class MemoryBudget:
    """Runs wait, and keep their whole replays, so that no result depends on the other runs."""

    def __init__(self, probe: Callable[[Job], Outcome]) -> None:
        self._probe = probe
        self._probed: dict[str, Outcome] = {}
        self._total = self._free = replay_allowance()
        self._freed, self._has_warned = threading.Condition(), False

    def probe(self, job: Job) -> Outcome:
        """See that the job can start, and remember the size of its replay."""
        outcome = self._probe(job)
        if not outcome.refused:  # which other jobs of its kind may not be
            self._probed[_replay_kind(job)] = outcome
        return outcome

    @contextmanager
    def room_for(self, job: Job) -> Iterator[None]:
        found = self._probed.get(_replay_kind(job)) or self.probe(job)
        size = (1 + len(job.beside)) * min(job.steps, found.rows) * found.row_bytes
        share = min(size, self._total)  # a run that needs more goes alone
        with self._freed:
            if share > self._free and not self._has_warned:
                self._has_warned = True
                warnings.warn(
                    f"Fewer runs go at a time, since a replay grows to {size / 1e9:,.2f} GB and "
                    f"there is room for {self._total / 1e9:,.2f} GB. "
                    "Lower buffer_size, or set workers.",
                    stacklevel=1,
                )
            self._freed.wait_for(lambda: share <= self._free)
            self._free -= share
        try:
            yield
        finally:
            with self._freed:
                self._free += share
                self._freed.notify_all()


def _replay_kind(job: Job) -> str:
    return (
        f"{job.preset} {job.settings.get('buffer_size')} {as_text(job.settings.get('env_kwargs'))}"
    )

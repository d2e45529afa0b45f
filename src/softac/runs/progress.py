"""A bar on a terminal, and plain lines anywhere else."""

import sys
import time

from tqdm import tqdm

from softac.runs.collector import Collector

_FACTS = "{n:,}/{total:,} steps, {rate_noinv_fmt}{postfix}, {remaining} left"
BAR_SECONDS, LINE_SECONDS = 0.2, 5.0


class Progress:
    def __init__(self, collector: Collector, total: int) -> None:
        self._collector, self._total = collector, total
        self._first = self._shown_steps = collector.steps
        self._bar = None
        if sys.stderr.isatty():
            self._bar = tqdm(
                total=total,
                initial=self._first,
                unit=" steps",
                unit_scale=True,
                dynamic_ncols=True,
                miniters=1,
                bar_format="{percentage:3.0f}%|{bar}| " + _FACTS,
            )
        self._interval = LINE_SECONDS if self._bar is None else BAR_SECONDS
        self._started = self._shown = time.monotonic()

    def after_step(self) -> None:
        if time.monotonic() - self._shown >= self._interval:
            self._show(self._shown, self._shown_steps)  # the warm-up's pace would flatter the rest

    def close(self) -> None:
        self._show(self._started, self._first)
        if self._bar is not None:
            self._bar.close()

    def _show(self, since: float, steps_then: int) -> None:
        self._shown = time.monotonic()
        # Many envs overshoot, and tqdm forgets a total that has been passed.
        self._shown_steps = steps = min(self._collector.steps, self._total)
        recent = self._collector.recent_means()
        postfix = f"return {recent['episode_return']:.5g}" if recent else "no episode ended yet"
        if "success_rate" in recent:
            postfix += f", success {recent['success_rate']:.0%}"
        if self._bar is not None:
            self._bar.set_postfix_str(postfix, refresh=False)
            self._bar.update(steps - self._bar.n)
            return
        line = tqdm.format_meter(
            steps,
            self._total,
            self._shown - since,
            initial=steps_then,
            unit=" steps",
            bar_format=_FACTS,
            postfix=postfix,
        )
        print(line, file=sys.stderr, flush=True)

"""Training in a JAX env: Python's side of the compiled loop.

The device takes a lap of steps ahead. Meanwhile Python checks the lap before, and keeps a copy of
the replay for statistics and checkpoints. Chunks and actors follow the schedule in `training.py`.
"""

from collections import deque
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from softac.core.errors import SoftacError
from softac.core.saving import Snapshot
from softac.core.types import HostArray
from softac.envs.answers import read_lanes
from softac.envs.pure.lanes import as_arrays, from_arrays, seeded
from softac.replay.ring import Rows, row_bytes
from softac.runs.compiled import Carry, Inputs, Loop, Outputs, Plan, Round
from softac.runs.training import Trainer

MOST_ROUNDS, MOST_LAP_BYTES = 256, 32 * 10**6
LAPS_AHEAD = 2  # the one being stored, and the one being taken


class Roller:
    def __init__(self, trainer: Trainer, loop: Loop) -> None:
        self.trainer, self._loop = trainer, loop
        config = trainer.config
        for_a_chunk = config.chunk_size / (config.updates_per_step * config.num_envs)
        affordable = MOST_LAP_BYTES / (config.num_envs * row_bytes(trainer.interface))
        self._rounds = max(int(min(for_a_chunk, affordable, MOST_ROUNDS)), 1)  # in a lap
        self._replay: Rows | None = None  # on the device
        self._carry: Carry | None = None
        self._laps: deque[Round] = deque()  # taken, and not yet stored
        self._stored = 0  # rounds of the first of those

    def step(self) -> None:
        self.step_with([])

    def step_with(self, others: Sequence[Roller]) -> None:
        """Store a round of each run. They share their calls, and so must be at the same round."""
        rollers = [self, *others]
        try:
            while len(self._laps) < LAPS_AHEAD:
                self._call(rollers, learns=False, rolls=True)
            for roller in rollers:
                roller._store_round()
            while len(self._laps) < LAPS_AHEAD:
                due = self.trainer.chunks_due
                self._call(rollers, learns=due > 0, rolls=due <= 1)
        except BaseException:
            for roller in rollers:
                roller.abandon_episodes()
            raise

    def in_step_with(self, other: Roller) -> bool:
        ours, theirs = (
            (each.trainer.steps, each.trainer.pipeline.updates, len(each._laps), each._stored)
            for each in (self, other)
        )
        return ours == theirs

    def abandon_episodes(self) -> None:
        self.trainer.collector.abandon_episodes()
        self._carry, self._stored = None, 0
        self._laps.clear()

    def leave_envs(self) -> None:
        self._replay = None

    def snapshot(self) -> Snapshot:
        laps = [as_arrays(lap) for lap in self._laps]
        rolled = {"carry": as_arrays(self._carry), "laps": laps, "stored": self._stored}
        under_way = self._carry is not None
        return {"under_way": under_way, "envs": None, "rolled": rolled if under_way else None}

    def restore(self, snapshot: Snapshot) -> str | None:
        """If the open episodes cannot go on, the reason."""
        rolled, blank = snapshot.get("rolled"), self._first_carry()
        if rolled and (carry := from_arrays(rolled["carry"], blank)):
            seen = blank.lanes.observation
            structure = jax.tree.structure(Round(0, seen, 0, 0, 0, 0, 0, seen))
            self._laps.extend(jax.tree.unflatten(structure, lap) for lap in rolled["laps"])
            self._carry, self._stored = self._placed(carry), rolled["stored"]
            return None
        self.abandon_episodes()
        return "the env's state is not like the saved one" if snapshot["under_way"] else None

    def _call(self, rollers: list[Roller], learns: bool, rolls: bool) -> None:
        trainer = self.trainer
        has_actor = trainer.warm and (learns or trainer.pipeline.updates_launched > 0)
        plan = Plan(learns, rolls, warms_up=not has_actor)
        replays = [roller._take_replay() for roller in rollers]
        inputs, sampled = zip(*(roller._inputs(plan) for roller in rollers), strict=True)
        replays, outputs = self._loop.call(plan, replays, list(inputs))
        for roller, *parts in zip(rollers, replays, inputs, sampled, outputs, strict=True):
            roller._follow(plan, *parts)

    def _take_replay(self) -> Rows:
        """A call uses it up. If the call fails, the next one starts from Python's copy."""
        replay, self._replay = self._replay, None
        # A copy: on a CPU, JAX may go on reading the very memory that it is given.
        return replay or self._placed(jax.tree.map(np.copy, self._rows(slice(None))))

    def _inputs(self, plan: Plan) -> tuple[Inputs, HostArray]:
        trainer, collector = self.trainer, self.trainer.collector
        # A round opens two rows at most, and completes the one before them.
        changed = collector.replay.ring.newest_in_lanes(2 * self._rounds + 1).ravel()
        chunk, standardiser, sampled_steps = trainer.next_chunk(collector.replay.pick)
        draws = collector.draws(self._rounds, plan.warms_up, consumed=plan.rolls)
        state, carry = trainer.pipeline.latest_state, self._carry or self._first_carry()
        inputs = Inputs(changed, self._rows(changed), state, chunk, carry, standardiser, *draws)
        return inputs, sampled_steps

    def _follow(
        self, plan: Plan, replay: Rows, inputs: Inputs, sampled_steps: HostArray, outputs: Outputs
    ) -> None:
        self._replay, self._carry = replay, outputs.carry
        if plan.rolls:
            self._laps.append(outputs.lap)
        if plan.learns:
            pipeline = self.trainer.pipeline
            pipeline.track(outputs.outcome, inputs.changes, inputs.standardiser, sampled_steps)
            self.trainer.hand_over()

    def _store_round(self) -> None:
        trainer, laps = self.trainer, self._laps
        if not self._stored:
            laps[0] = jax.device_get(laps[0])
        taken: Round = jax.tree.map(itemgetter(self._stored), laps[0])
        if not np.isfinite(taken.action).all():  # from a chunk that was refused in between
            raise SoftacError("These steps were taken by an actor that had diverged. None is kept.")
        interface, steps, starts = trainer.interface, trainer.steps, None
        if (started := np.flatnonzero(taken.started)).size:
            seen = jax.tree.map(itemgetter(started), taken.start)
            starts = read_lanes(interface, started, seen, steps)
        every = np.arange(trainer.config.num_envs)
        arrivals = read_lanes(interface, every, taken.arrival, steps, taken.reward, taken.length)
        trainer.actor()  # which notes the warm-up's end
        if starts:
            trainer.collector.replay.start_lanes(started, starts)
        outcome = taken.reward, taken.terminated, taken.ended, taken.length
        trainer.collector.record_round(taken.action, *outcome, arrivals)
        self._stored = (self._stored + 1) % self._rounds
        if not self._stored:
            laps.popleft()

    def _first_carry(self) -> Carry:
        trainer, memory = self.trainer, self.trainer.collector.memory
        lanes = seeded(self._loop.env, trainer.config.num_envs, trainer.env_seed())
        carry: Carry = self._placed(Carry(lanes, memory.recent.map(np.zeros_like)))
        return carry

    def _rows(self, rows: HostArray | slice) -> Rows:
        """What sampling reads of them."""
        held = self.trainer.collector.replay.ring.rows._replace(goals=None, row_of_step=None)
        some: Rows = jax.tree.map(itemgetter(rows), held)
        return some._replace(number=some.number > 0)

    def _placed(self, tree: Any) -> Any:
        return jax.device_put(tree, self.trainer.pipeline.device)

"""Prioritised replay (Schaul et al., arXiv 1511.05952), on a sum tree."""

import numpy as np

from softac.core.config import Config
from softac.core.saving import Snapshot
from softac.core.types import Array, HostArray, Namespace
from softac.replay.ring import Ring

LEAST_ERROR = 1e-6  # so that every step can still be drawn


def descend(xp: Namespace, tree: Array, draws: Array) -> Array:
    """The leaf for each uniform draw, in log2(leaves) steps.

    Node i of `tree` is the sum of nodes 2i and 2i + 1, and its second half holds the leaves.
    """
    leaves = len(tree) // 2
    node, mass = xp.ones(draws.shape, dtype=int), draws * tree[1]
    for _ in range(leaves.bit_length() - 1):
        left = xp.take(tree, 2 * node)
        # Rounding must not lead into an empty branch.
        right = (mass >= left) & (xp.take(tree, 2 * node + 1) > 0)
        node, mass = 2 * node + right, mass - left * right
    return node - leaves


class Priorities:
    """Step t is drawn in proportion to its priority, which is kept in leaf t % leaves."""

    def __init__(self, config: Config, ring: Ring) -> None:
        self._config, self._ring = config, ring
        self._leaves = 1 << (ring.capacity - 1).bit_length()
        self._tree = np.zeros(2 * self._leaves)
        self._held = range(0)  # the steps that the tree knows of
        self._highest = 1.0

    def choose(self, draws: HostArray, updates: int) -> tuple[HostArray, HostArray]:
        """Ages for the draws, and importance weights that peak at 1 in each batch."""
        self._catch_up()
        leaf = descend(np, self._tree, draws)
        priority = self._tree[self._leaves + leaf]
        start, span = self._config.importance_exponent, self._config.schedule_updates
        exponent = np.interp(updates, [0, span], [start, 1])
        weight = (priority.min(axis=-1, keepdims=True) / priority) ** exponent
        return (self._ring.steps - 1 - leaf) % self._leaves, weight.astype(np.float32)

    def revise(self, steps: HostArray, td_errors: HostArray) -> None:
        """Give these step numbers the priority of their errors, unless they have left the ring."""
        priority = (np.abs(td_errors, dtype=float) + LEAST_ERROR) ** self._config.priority_exponent
        held = steps >= self._held.start
        self._set(steps[held], priority[held])
        self._highest = priority.max(initial=self._highest)

    def snapshot(self) -> Snapshot:
        held = self._tree[
            self._leaves + np.arange(self._held.start, self._held.stop) % self._leaves
        ]
        return {"first": self._held.start, "priorities": held, "highest": float(self._highest)}

    def restore(self, snapshot: Snapshot) -> None:
        self._held = range(snapshot["first"], snapshot["first"] + len(snapshot["priorities"]))
        self._set(np.arange(self._held.start, self._held.stop), snapshot["priorities"])
        self._highest = snapshot["highest"]

    def _catch_up(self) -> None:
        """Forget the steps that have left the ring. New ones get the highest priority so far."""
        was, now = self._held, range(self._ring.steps - self._ring.size, self._ring.steps)
        self._set(np.arange(was.start, min(was.stop, now.start)), 0.0)
        self._set(np.arange(max(was.stop, now.start), now.stop), self._highest)
        self._held = now

    def _set(self, steps: HostArray, priority: HostArray | float) -> None:
        node = self._leaves + steps % self._leaves
        self._tree[node] = priority
        for _ in range(self._leaves.bit_length() - 1):
            node = node // 2
            self._tree[node] = self._tree[2 * node] + self._tree[2 * node + 1]

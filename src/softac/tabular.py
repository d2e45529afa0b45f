"""Soft policy iteration on a finite MDP, as in the proofs of arXiv 1801.01290.

SAC is this algorithm, with networks for the tables and gradient steps for the exact solutions.
Policies and Q-functions are arrays of shape (states, actions).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from softac.core.errors import SoftacError
from softac.core.kinds import BELOW_ONE, POSITIVE
from softac.core.leaves import as_numbers
from softac.core.types import HostArray

__all__ = ["MDP", "Solution"]

TOLERANCE = 1e-12  # relative to the largest value that the MDP allows


class Solution(NamedTuple):
    policy: HostArray
    q: HostArray


class MDP:
    """A finite MDP with an entropy bonus.

    Args:
        transitions: `transitions[s, a, t]` is the probability of going from s to t under a.
            What a row lacks of 1 is the probability that the episode terminates.
        rewards: `rewards[s, a]` is the expected reward.
        gamma: The discount, below 1.
        temperature: Alpha, the weight of entropy, above 0.
    """

    def __init__(
        self, transitions: ArrayLike, rewards: ArrayLike, *, gamma: float, temperature: float
    ) -> None:
        self.transitions = p = as_numbers(transitions, "transitions")
        self.rewards = r = as_numbers(rewards, "rewards")
        self.gamma: float = BELOW_ONE.check("gamma", gamma)
        self.temperature: float = POSITIVE.check("temperature", temperature)
        if r.ndim != 2 or r.size == 0 or p.shape != (*r.shape, len(r)):
            raise SoftacError(
                "transitions must have shape (states, actions, states) and rewards (states, "
                f"actions), not {p.shape} and {r.shape}."
            )
        if p.min() < 0 or p.sum(axis=-1).max() > 1 + 1e-6:
            raise SoftacError("Each row of transitions must be non-negative and sum to at most 1.")
        largest = np.abs(r).max() + self.temperature * max(np.log(r.shape[1]), 1)
        self._tolerance = TOLERANCE * largest / (1 - self.gamma) ** 2

    def evaluate(self, policy: ArrayLike) -> HostArray:
        """Soft policy evaluation: the Q that the soft Bellman operator of `policy` leaves fixed."""
        pi = as_numbers(policy, "policy")
        if pi.shape != self.rewards.shape or pi.min() < 0 or not np.allclose(pi.sum(axis=1), 1):
            raise SoftacError(
                f"policy must have shape {self.rewards.shape}, with probabilities that sum to 1 "
                "in each row."
            )
        log_pi = np.log(np.where(pi > 0, pi, 1))
        soft_rewards = np.sum(pi * (self.rewards - self.temperature * log_pi), axis=1)
        successors = np.einsum("sa,sat->st", pi, self.transitions)
        return self._backup(
            np.linalg.solve(np.eye(len(pi)) - self.gamma * successors, soft_rewards)
        )

    def improve(self, q: HostArray) -> HostArray:
        """Soft policy improvement: exp(Q / alpha) / Z, whose KL divergence from itself is least."""
        odds = np.exp((q - q.max(axis=1, keepdims=True)) / self.temperature)
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def policy_iterates(self) -> Iterator[Solution]:
        """Each policy with its Q, from the uniform one until Q stops rising."""
        policy = np.full_like(self.rewards, 1 / self.rewards.shape[1])
        previous = np.full_like(self.rewards, -np.inf)
        while True:
            q = self.evaluate(policy)
            yield Solution(policy, q)
            if np.max(q - previous) <= self._tolerance:
                return
            policy, previous = self.improve(q), q

    def policy_iteration(self) -> Solution:
        """The best soft policy and its Q."""
        for solution in self.policy_iterates():
            last = solution
        return last

    def value_iteration(self) -> Solution:
        """The same, by repeating Q = r + gamma E[alpha log sum exp(Q / alpha)]."""
        q = np.zeros_like(self.rewards)
        while True:
            v = self.temperature * np.logaddexp.reduce(q / self.temperature, axis=1)
            q, previous = self._backup(v), q
            if np.abs(q - previous).max() <= self._tolerance * (1 - self.gamma):
                return Solution(self.improve(q), q)

    def _backup(self, v: HostArray) -> HostArray:
        return np.asarray(self.rewards + self.gamma * self.transitions @ v)

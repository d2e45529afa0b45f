from itertools import pairwise

import numpy as np
import pytest
from gymnasium.spaces import Box
from tiny import Clock, small_agent

from softac import SoftacError
from softac.tabular import MDP


def random_mdp(seed):
    rng = np.random.default_rng(seed)
    states, actions = rng.integers(1, 9, 2)
    transitions = rng.dirichlet(np.full(states + 1, 0.2), (states, actions))[..., :-1]
    rewards = rng.normal(size=(states, actions)) * 10 ** rng.uniform(-2, 2)
    return MDP(
        transitions, rewards, gamma=rng.uniform(0.5, 0.99), temperature=10 ** rng.uniform(-3, 1)
    )


@pytest.mark.parametrize("seed", range(20))
def test_policy_iteration_rises_to_the_fixed_point_of_value_iteration(seed):
    mdp = random_mdp(seed)
    iterates = list(mdp.policy_iterates())
    assert len(iterates) > 1
    for earlier, later in pairwise(iterates):
        assert np.all(later.q >= earlier.q - 1e-9)
    np.testing.assert_allclose(mdp.policy_iteration().q, mdp.value_iteration().q, atol=1e-6)
    np.testing.assert_allclose(iterates[-1].policy, mdp.value_iteration().policy, atol=1e-4)


def test_one_state_has_a_closed_form():
    mdp = MDP(np.ones((1, 2, 1)), [[0, 1]], gamma=0.9, temperature=0.5)
    value = 0.5 * np.log(1 + np.exp(2)) / 0.1
    np.testing.assert_allclose(mdp.policy_iteration().q, [[0.9 * value, 1 + 0.9 * value]])
    np.testing.assert_allclose(mdp.evaluate([[0, 1]]), [[9, 10]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": np.ones((1, 2, 2))}, "shape"),
        ({"transitions": np.full((1, 2, 1), 1.1)}, "at most 1"),
        ({"rewards": [[0, np.nan]]}, "nan"),
        ({"gamma": 1}, "gamma"),
        ({"temperature": 0}, "temperature"),
    ],
)
def test_what_is_not_an_mdp_is_refused(change, message):
    good = {"transitions": np.ones((1, 2, 1)), "rewards": [[0, 1]], "gamma": 0.9, "temperature": 1}
    with pytest.raises(SoftacError, match=message):
        MDP(**(good | change))


def reward(state, action):
    return state - 4 * (action - (0.3 if state else -0.2)) ** 2


class TwoRooms(Clock):
    """The larger the action, the likelier the room that pays."""

    observation_space = Box(0, 1, (1,), float)

    def __init__(self):
        super().__init__(length=20, observe=lambda t: np.array([float(t and self.room)]))

    def step(self, action):
        earned = reward(self.t and self.room, float(action[0]))
        self.room = self.np_random.random() < (action[0] + 1) / 2
        observation, _, *rest = super().step(action)
        return observation, earned, *rest


@pytest.mark.parametrize(
    "parts",
    [
        {"preset": "classic"},
        {"preset": "classic", "bootstrap": "value_network", "reward_scale": 5, "temperature": 1},
        {
            "preset": "classic",
            "critic": "quantile",
            "components": 2,
            "sampling": "prioritized",
            "importance_exponent": 1,  # below 1, prioritised replay is biased by design
        },
        {"preset": "default", "n_step": 1},
    ],
    ids=lambda parts: "-".join(map(str, parts.values())),
)
def test_the_neural_learner_finds_the_tabular_solution(parts):
    grid, width, alpha = np.linspace(-0.995, 0.995, 200), 0.01, 0.2
    transitions = np.tile(np.stack([1 - grid, 1 + grid], axis=1) / 2, (2, 1, 1))
    rewards = np.array([reward(0, grid), reward(1, grid)])
    # A density's entropy is a table's plus log(width), and Q counts it from the next step on.
    exact = MDP(transitions, rewards, gamma=0.7, temperature=alpha).policy_iteration()
    exact_q = exact.q + 0.7 * alpha * np.log(width) / 0.3

    settings = {"temperature": alpha, "gamma": 0.7, "learning_rate": 1e-3, "tau": 0.02} | parts
    settling = {"learning_rate_decay": 0.05, "schedule_updates": 8_000}
    agent = small_agent(TwoRooms(), **settings, **settling).learn(10_000)
    for room in (0, 1):
        actions = agent.policy.act(np.full((4_000, 1), room), deterministic=False)
        mean = exact.policy[room] @ grid
        std = np.sqrt(exact.policy[room] @ (grid - mean) ** 2)
        assert (actions.mean(), actions.std()) == pytest.approx((mean, std), abs=0.06)
        q = agent.q_values(np.full((100, 1), room), actions[:100])
        assert np.abs(q - np.interp(actions[:100, 0], grid, exact_q[room])).mean() < 0.1

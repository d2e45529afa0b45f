"""Discrete, masked and hybrid actions: the candidates against exact sums, and what is learned."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from scipy.special import softmax
from scipy.stats import norm
from tiny import Clock, Masked, Sampler, featureless, interface_of, small_agent
from using import metrics

import softac
from softac import SoftacError
from softac.core.choices import Choices
from softac.core.gaussians import Gaussians
from softac.core.heads import PolicyHead
from softac.learner.distributions import categorical, offer

CHOICES = Choices((2, 3, 2))
LEGAL = np.array([1, 1, 1, 0, 1, 1, 1], bool)


@pytest.mark.parametrize("every_option", [True, False])
def test_candidates_give_the_exact_objective_and_gradient_over_all_joint_actions(every_option):
    rng, draws, alpha = np.random.default_rng(0), 200_000, 0.4
    logits, table = np.float32(rng.normal(size=7)), jnp.array(rng.normal(size=(2, 3, 2)), "f4")
    noise = rng.standard_normal((draws, 14), np.float32)

    def exact(logits):
        parts = jnp.split(jnp.where(LEGAL, logits, -1e4), [2, 5])
        log_p = sum(jnp.meshgrid(*map(jax.nn.log_softmax, parts), indexing="ij"))
        return jnp.sum(jnp.exp(log_p) * (alpha * log_p - table))

    def estimate(logits):
        rows = jnp.tile(logits, (draws, 1))
        policy = categorical(CHOICES, rows, np.tile(LEGAL, (draws, 1)), noise, every_option)
        picks = [part.argmax(-1) for part in jnp.split(policy.action, [2, 5], axis=-1)]
        return jnp.mean(policy.expectation(policy.entropy_cost([alpha]) - table[*picks]))

    value, gradient = jax.jit(jax.value_and_grad(estimate))(logits)
    assert float(value) == pytest.approx(float(exact(logits)), abs=0.006)
    if every_option:
        np.testing.assert_allclose(gradient, jax.grad(exact)(logits), atol=0.003)


def test_ten_branches_make_fifty_candidates():
    logits, noise = np.zeros((1, 50), "f4"), np.ones((1, 100), "f4")
    policy = categorical(Choices((5,) * 10), logits, None, noise, every_option=True)
    assert policy.action.shape == (50, 1, 50)
    assert (policy.entropy()[0], policy.most_discrete_entropy) == pytest.approx([np.log(5**10)] * 2)


def test_the_entropy_target_follows_the_mask_and_an_empty_mask_stays_finite():
    legal = np.array([[1, 0, 1, 0], [1, 1, 1, 1], [0, 0, 0, 0]], bool)
    policy = categorical(Choices((4,)), jnp.ones((3, 4)), legal, np.ones((3, 8), "f4"), True)
    assert policy.most_discrete_entropy == pytest.approx(np.log(2 * 4) / 3)
    np.testing.assert_allclose(policy.weight.T, [[0.5, 0, 0.5, 0], [0.25] * 4, [0.25] * 4])
    assert np.isfinite(policy.log_probs).all()


def test_each_option_has_its_own_gaussian_in_training_and_in_acting():
    head = PolicyHead(Choices((2,)), Gaussians(1, 1, "clip", -20, 2))
    logits, means, log_stds = [0.0, 1.0], np.array([-0.5, 0.8]), np.array([-1.0, -2.0])
    output = np.float32([[*logits, *np.column_stack([means, log_stds]).ravel()]])
    policy = offer(head, output, None, np.float32([[0.7, 1, 1, 1, 1]]), every_option=True)
    u = means + 0.7 * np.exp(log_stds)
    np.testing.assert_allclose(policy.action[:, 0], np.column_stack([np.tanh(u), np.eye(2)]), 1e-5)
    density = norm.pdf(u, means, np.exp(log_stds)) * np.cosh(u) ** 2
    np.testing.assert_allclose(np.exp(policy.log_probs)[..., 0], [density, softmax(logits)], 1e-5)

    noise = np.random.default_rng(0).normal(size=(40_000, head.noise_size))
    amounts, picks = head.choose(np, np.tile(output, (len(noise), 1)), None, noise).T
    assert picks.mean() == pytest.approx(softmax(logits)[1], abs=0.01)
    found = [np.arctanh(amounts[picks == pick]).mean() for pick in (0, 1)]
    np.testing.assert_allclose(found, means, atol=0.01)


class Rooms(Clock):
    """A small MDP, shown and driven by numbers that do not start at 0."""

    observation_space = Discrete(3, start=-1)
    RNG = np.random.default_rng(0)
    SUCCESSORS, REWARDS = RNG.integers(3, size=(3, 3)), RNG.random((3, 3))

    def __init__(self):
        super().__init__(action_space=Discrete(3, start=5), observe=lambda t: self.state - 1)
        self.state = 0

    def step(self, action):
        place = self.state, action - 5
        self.state = self.SUCCESSORS[place]
        observation, _, *rest = super().step(action)
        return observation, self.REWARDS[place], *rest


def test_q_and_the_policy_match_the_tabular_solver():
    problem = {"gamma": 0.7, "temperature": 0.5}
    mdp = softac.tabular.MDP(np.eye(3)[Rooms.SUCCESSORS], Rooms.REWARDS, **problem)
    solution = mdp.value_iteration()
    agent = small_agent(Rooms(), n_step=1, **problem).learn(4_000)
    states, actions = np.array(list(itertools.product(range(3), repeat=2))).T
    np.testing.assert_allclose(agent.q_values(states - 1, actions + 5), solution.q.ravel(), 0.02)
    for state, expected in enumerate(solution.policy):
        drawn = agent.policy.act(np.full(20_000, state - 1), deterministic=False)
        np.testing.assert_allclose(np.bincount(drawn - 5) / len(drawn), expected, atol=0.03)


def test_two_branches_learn_to_coordinate():
    def reward(t, action):  # no sum of a term for each branch comes near this
        return float(action[1] == (2 * action[0] + 1) % 5)

    env = featureless(
        length=1, ends="terminated", reward=reward, action_space=MultiDiscrete([5, 5])
    )
    agent = small_agent(env).learn(2_000)
    drawn = agent.policy.act(np.ones((500, 1)), deterministic=False)
    assert agent.evaluate(1).mean == 1
    assert np.mean([reward(0, action) for action in drawn]) > 0.6


def test_masks_hold_in_the_warmup_in_training_in_the_target_and_in_the_saved_policy(tmp_path):
    agent = small_agent(Masked, gamma=0.5, n_step=1, temperature=0.01).learn(3_000)
    agent.policy.save(tmp_path / "policy")
    policy = softac.load_policy(tmp_path / "policy")
    masks = np.array(list(itertools.product([0, 1], repeat=4))[1:])
    seen = {"action_mask": np.tile(masks, (20, 1)), "noise": np.zeros((300, 1))}
    assert seen["action_mask"][range(300), policy.act(seen, deterministic=False)].all()
    assert policy.act({"action_mask": [0, 1, 1, 0], "noise": [0]}) == 2
    best_legal = 3 / 2 + 2 / 4 + 1 / 8  # a target that ignored the mask would find 3
    q = agent.q_values({"action_mask": [0, 1, 0, 1], "noise": [0]}, 3)
    assert q == pytest.approx(3 + best_legal, abs=0.25)
    with pytest.raises(SoftacError, match="no legal action"):
        policy.act({"action_mask": [0, 0, 0, 0], "noise": [0]})


def test_a_held_action_is_let_go_when_the_mask_forbids_it():
    env = Masked()
    assert small_agent(env, action_repeat=5).learn(90).steps < len(env.actions) < 3 * 90


def test_a_hybrid_action_learns_an_amount_for_each_option_with_two_temperatures(tmp_path):
    space = Dict(gear=Discrete(2, start=1), throttle=Box(0, 100, ()))

    def reward(seen, action):
        return (action["gear"] == seen) - abs(action["throttle"] - 100 + 40 * action["gear"]) / 50

    env = Sampler(Discrete(2, start=1), space, reward)
    policy = small_agent(env, gamma=0, run_dir=tmp_path).learn(3_000).policy
    np.testing.assert_array_equal(policy.act([1, 2])["gear"], [1, 2])
    np.testing.assert_allclose(policy.act([1, 2])["throttle"], [60, 20], atol=6)
    *_, row = metrics(tmp_path)
    assert float(row["temperature"]) != float(row["discrete_temperature"])


@pytest.mark.parametrize(
    "parts",
    [
        {"preset": "original", "components": 2},
        {"preset": "crossq"},
        {"preset": "tqc", "history": 2},
    ],
)
def test_mixed_actions_train_under_other_parts(parts):
    space = Tuple([MultiBinary(2), Dict(a=Box(-2, 5, (2, 2)), b=Box(-1, 1, (2,), np.int16))])
    env = Sampler(action_space=space)
    agent = small_agent(env, **parts).learn(200)
    assert agent.updates == 96
    assert space.contains(agent.policy.controller().act([0, 0]))


def test_nested_masks_are_matched_to_their_actions_by_key():
    actions = Dict([("z", Discrete(2)), ("amount", Box(0, 1)), ("a", Discrete(3))])
    interface = interface_of(Dict(action_mask=Dict(a=MultiBinary(3), z=MultiBinary(2))), actions)
    row = interface.observations.read({"action_mask": {"a": [0, 0, 1], "z": [1, 0]}}, (), "It")
    np.testing.assert_array_equal(interface.observations.legal(row.numbers), [[1, 0, 0, 0, 1]])
    with pytest.raises(SoftacError, match=r"has 4 entries, but needs one for each of the 5"):
        interface_of(Dict(action_mask=MultiBinary(4)), actions)


@pytest.mark.parametrize("ends", [None, "terminated", "truncated"])
def test_an_empty_mask_is_refused_unless_the_episode_is_over(ends):
    def observe(t):
        return {"action_mask": np.full(2, t != 3)}

    env = Clock(3 if ends else 9, ends, observe=observe, action_space=Discrete(2))
    env.observation_space = Dict(action_mask=MultiBinary(2))
    agent = small_agent(env)
    if ends:
        assert agent.learn(9).steps == 9
        return
    with pytest.raises(SoftacError, match=r"At step 3 \(env 0.*'action_mask'.* no legal action"):
        agent.learn(9)
    assert agent.steps == 2


@pytest.mark.parametrize("target", [-1, 0, 1.1])
def test_a_discrete_entropy_target_that_cannot_be_met_is_refused(target):
    with pytest.raises(SoftacError, match=r"cannot be met.* between 0 and 1\.1\b"):
        small_agent(Clock(action_space=Discrete(3)), target_entropy=target)

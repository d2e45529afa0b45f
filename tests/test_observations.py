"""Nested observations, images, histories, and keys that only the critics see."""

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Text, Tuple
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import correlate
from tiny import Clock, Sampler, fingerprint, interface_of, replay_of, small_agent

import softac
from softac import SoftacError
from softac.core.encoders import Encoder
from softac.core.types import Observation
from softac.learner.noise import shift
from softac.replay.ring import row_bytes

UNIT = Box(-1, 1, (1,))
SHAPES = st.sampled_from([(), (1,), (3,), (2, 2)])
STARTS = st.integers(-1_000, 10**9)
LEAVES = st.one_of(
    st.builds(lambda shape, dtype: Box(-3, 9, shape, dtype), SHAPES, st.sampled_from("fdih")),
    st.builds(lambda n, start: Discrete(n, start=start), st.integers(1, 5), STARTS),
    st.builds(lambda start: MultiDiscrete([[2, 3], [1, 4]], start=[[start] * 2] * 2), STARTS),
    st.builds(MultiBinary, st.sampled_from([1, 3, (2, 2)])),
)
SPACES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(Tuple)
        | st.dictionaries(st.text(max_size=2), inner, min_size=1, max_size=3).map(
            lambda parts: Dict(list(parts.items()))
        )
    ),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(SPACES)
def test_any_nested_action_survives_the_way_in_and_out(space):
    space.seed(0)
    actions, action = interface_of(UNIT, space).actions, space.sample()
    back = actions.to_env(actions.read(action, (), "It", bounded=True))
    assert space.contains(back)
    assert jax.tree.structure(back) == jax.tree.structure(action)
    jax.tree.map(lambda *pair: np.testing.assert_allclose(*pair, 0, 1e-5), back, action)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(SPACES)
def test_features_hold_what_gymnasiums_flatten_does(space):
    space.seed(0)
    observations, seen = interface_of(space, UNIT).observations, space.sample()
    features = observations.features(np, None, observations.read(seen, (), "It").numbers[:, None])
    np.testing.assert_allclose(
        np.sort(features[0]), np.sort(gymnasium.spaces.flatten(space, seen)), rtol=1e-6
    )


def test_a_dict_in_any_key_order_trains_like_the_flat_box():
    def pendulum():
        space = Dict(a=Tuple([Box(-1, 1, ()), Box(-1, 1, ())]), b=Box(-8, 8, (1,)))

        def split(seen):
            return {"b": seen[2:], "a": (float(seen[0]), seen[1])}

        return gymnasium.wrappers.TransformObservation(gymnasium.make("Pendulum-v1"), split, space)

    nested, plain = small_agent(pendulum).learn(200), small_agent().learn(200)
    assert nested.policy.act({"b": [3], "a": (1, 2)}) == plain.policy.act([1, 2, 3])
    assert fingerprint(plain) != fingerprint(small_agent())


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"a": {"x": [0, np.nan]}, "mode": 1}, r"\['a'\]\['x'\] is nan at entry \[1\]"),
        ({"a": {"x": [0]}, "mode": 1}, r"\['a'\]\['x'\] has shape \(1,\)"),
        ({"a": {}, "mode": 1}, r"has no \['a'\]\['x'\]"),
        (np.zeros(3), r"has no \['a'\]\['x'\]"),
        (
            {"a": {"x": [0, 0]}, "mode": 0},
            r"\['mode'\] is 0, but must be a whole number from 1 to 2",
        ),
        ({"a": {"x": [0, 0]}, "mode": 1.5}, r"\['mode'\] is 1.5"),
    ],
)
def test_a_bad_leaf_is_named_with_its_env_and_step(bad, message):
    failures = iter([None, 3])

    def make():
        fails_at = next(failures)
        env = Clock(observe=lambda t: bad if t == fails_at else {"a": {"x": [t, t]}, "mode": 2})
        env.observation_space = Dict(a=Dict(x=Box(0, 9, (2,))), mode=Discrete(2, start=1))
        return env

    agent = small_agent(make, num_envs=2)
    with pytest.raises(SoftacError, match=rf"At step 6 \(env 1, step 3 of .*{message}"):
        agent.learn(20)
    assert agent.steps == 4


@pytest.mark.parametrize("space", [Text(3), Dict(a=Sequence(UNIT)), Box(0, 1, (0,)), Dict(), None])
@pytest.mark.parametrize("side", ["observation", "action"])
def test_other_spaces_are_refused(side, space):
    env = Clock()
    setattr(env, f"{side}_space", space)
    with pytest.raises(SoftacError, match=f"The {side} space"):
        small_agent(env)


@pytest.mark.parametrize("space", [Discrete(10**12), Box(0, 10**6, (3,), int)])
def test_too_many_options_are_refused_at_once(space):
    with pytest.raises(SoftacError, match="takes up to 2,048"):
        small_agent(Clock(action_space=space))


def test_every_layout_of_an_image_gives_the_same_features():
    picture = np.random.default_rng(0).integers(256, size=(20, 24, 3), dtype=np.uint8)
    layouts = [(picture, 255), (picture.transpose(2, 0, 1), 255), (np.float32(picture / 255), 1)]
    encoder, results = Encoder(((4, 4, 4), (4, 3, 1)), 6), []
    for image, high in layouts:
        space = interface_of(Box(0, high, image.shape, image.dtype), UNIT).observations
        frames = space.read(image, (), "It").map(lambda rows: rows[:, None])
        results.append(
            encoder.see(np, space, encoder.init(np.random.default_rng(0), space), frames)
        )
    np.testing.assert_allclose(results, [results[0]] * 3, atol=1e-5)
    assert np.std(results[0]) > 0.3


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (3, 2), (4, 4)])
def test_a_layer_is_a_convolution(kernel, stride):
    rng, encoder = np.random.default_rng(0), Encoder(((1, kernel, stride),), 5)
    image = rng.uniform(-1, 1, (17, 19, 2))
    space = interface_of(Box(-1, 1, image.shape), UNIT).observations
    ((conv, linear, _),) = params = encoder.init(rng, space)
    filtered = correlate(image, conv["weight"].reshape(kernel, kernel, 2), "valid")
    hidden = np.maximum(filtered[::stride, ::stride], 0).ravel() @ linear["weight"]
    found = encoder.see(np, space, params, Observation(None, (image[None, None],)))
    np.testing.assert_allclose(
        found[0], np.tanh((hidden - hidden.mean()) / hidden.std()), atol=1e-4
    )


def test_shifts_reach_every_offset_and_move_a_rows_frames_together():
    frames = np.zeros((400, 2, 20, 40, 1), np.uint8)
    frames[:, :, 10, 20] = 1
    shifted = shift(0.05, frames, np.random.default_rng(0).random((400, 2), np.float32))
    places = np.argwhere(shifted)[:, 2:4].reshape(400, 2, 2) - (10, 20)
    np.testing.assert_array_equal(places[:, 0], places[:, 1])
    assert set(map(tuple, places[:, 0])) == {(i, j) for i in range(-1, 2) for j in range(-2, 3)}


def test_a_history_of_three_frames_stores_one():
    assert (
        21_168 < row_bytes(interface_of(Box(0, 255, (84, 84, 3), "u1"), UNIT, history=3)) < 21_300
    )


def test_a_bandit_is_solved_from_pixels(tmp_path):
    class Lamp(Sampler):
        def observe(self):
            picture = self.np_random.integers(60, size=(3, 16, 16), dtype=np.uint8)
            picture[self.np_random.integers(3), 4:12, 4:12] = 255
            return picture

    def reward(seen, action):
        return float(action == seen[:, 8, 8].argmax())

    env = Lamp(Box(0, 255, (3, 16, 16), np.uint8), Discrete(3), reward)
    small_agent(env, gamma=0, run_dir=tmp_path).learn(600)
    pictures = np.array([env.observe() for _ in range(50)])
    actions = softac.load_policy(tmp_path).act(pictures)
    np.testing.assert_array_equal(actions, pictures[:, :, 8, 8].argmax(axis=1))


def test_floats_in_an_image_of_bytes_are_refused():
    space = interface_of(Box(0, 255, (16, 16, 1), "u1"), UNIT).observations
    with pytest.raises(SoftacError, match="whole number from 0 to 255"):
        space.read(np.full((16, 16, 1), 0.5), (), "It")


def test_critic_only_keys_reach_the_critics_and_not_the_policy(tmp_path):
    hidden = Dict(mass=Box(0, 9, ()), mode=Discrete(2), map=Box(7, 7, (16, 16), np.uint8))
    space = Dict(hidden=hidden, shown=Discrete(2), speed=UNIT)

    def reward(seen, action):
        secret = seen["hidden"]["mass"] / 9 + seen["hidden"]["mode"]
        return secret + (action == seen["shown"])

    env = Sampler(space, Discrete(2), reward)
    agent = small_agent(env, critic_only="hidden", gamma=0, run_dir=tmp_path).learn(1_500)
    assert list(softac.load_policy(tmp_path).act({"shown": [0, 1], "speed": [[0], [0]]})) == [0, 1]
    for seen in [space.sample() for _ in range(5)]:
        action = seen["shown"]
        assert agent.q_values(seen, action) == pytest.approx(reward(seen, action), abs=0.25)
    with pytest.raises(SoftacError, match=r"Did you mean 'hidden\.mass'"):
        small_agent(env, critic_only=["hidden.mas"])


def test_the_replay_and_a_controller_keep_the_same_history():
    env = Clock(length=4, action_space=Discrete(3))
    agent = small_agent(env, history=3, normalize_observations=False).learn(50)
    batch, steps = replay_of(agent).sample(np.random.default_rng(0), 0)
    for step, frames in zip(steps[0], batch.observation.numbers[0], strict=True):
        for t, frame in zip(np.maximum(step % 4 - np.array([2, 1, 0]), 0), frames, strict=True):
            led_here = np.eye(3)[env.actions[step - step % 4 + t - 1]] * (t > 0)
            np.testing.assert_array_equal(frame, [t, *led_here])

    controller = agent.learn(200).policy.controller()
    agent.evaluate(1)
    for _ in range(2):
        assert [controller.act([t]) for t in range(4)] == env.actions[-4:]
        controller.reset()
    with pytest.raises(SoftacError, match="controller"):
        agent.policy.act([0])


def test_history_solves_what_one_observation_cannot():
    class Echo(Sampler):
        def step(self, action):
            self.before, before = self.seen, getattr(self, "before", None)
            observation, _, *rest = super().step(action)
            return observation, float(self.t > 1 and action == before), *rest

    agent = small_agent(lambda: Echo(Discrete(3), Discrete(3)), history=2, gamma=0.5).learn(1_200)
    assert agent.evaluate(5).mean == 6


def test_a_repeated_action_is_one_transition_and_is_held_by_the_saved_policy(tmp_path):
    env = Clock(length=7, reward=lambda t, action: float(t))
    agent = small_agent(env, action_repeat=3, run_dir=tmp_path).learn(6)
    rows = replay_of(agent).ring.rows
    np.testing.assert_array_equal(rows.reward[rows.row_of_step[:6]], [6, 15, 7] * 2)
    assert [env.actions.index(action) for action in env.actions[:7]] == [0, 0, 0, 3, 3, 3, 6]
    controller = softac.load_policy(tmp_path).controller()
    actions = [controller.act([t]).item() for t in range(7)]
    assert [actions.index(action) for action in actions] == [0, 0, 0, 3, 3, 3, 6]
    assert agent.evaluate(1).mean == 28

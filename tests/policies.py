"""Random policies of every kind, and observations for them."""

from functools import reduce
from operator import getitem

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from own_trunk import gated

import softac
from softac.core.presets import PRESETS, make_config
from softac.core.scaling import Standardiser
from softac.deploy.actor import Actor, EnvName
from softac.envs.spaces import describe
from softac.learner.model import Model

SENSORS = Box(-np.inf, np.inf, (5,))
ACTIONS = Box(np.float32([-0.5, 10, -300]), np.float32([2, 10.5, 1]))
PINNED = Box(np.float32([[0, 7], [-3, 1]]), np.float32([[5, 7], [-1, 2]]))
CAMERA = Box(0, 255, (17, 18, 2), np.uint8)
SMALL_EYES = {"conv_layers": ((4, 3, 2), (4, 2, 2))}


def many_functions(net, x, widths):
    xp, x = net.xp, net.norm(net.linear(x, 12))
    a, b = xp.split(x, 2, axis=-1)
    heads = x.reshape(len(x), 3, 4)
    scores = xp.exp(heads @ xp.swapaxes(heads, 1, 2) / 8)
    attended = (scores / scores.sum(axis=-1, keepdims=True)) @ heads
    a = xp.sin(b) * xp.cos(a)
    a /= 1 + xp.exp(-b)
    rows = [
        attended.reshape(x.shape[0], -1),
        xp.ones((x.shape[0], 1), xp.float32),
        xp.where((a > 0) & ~(b >= 0) | (a != b), a, 0.1 * a) + xp.zeros_like(a),
        xp.logaddexp(a, 0.0) + xp.log1p(abs(b)) + xp.expm1(xp.clip(b, max=0)),
        xp.sign(a) * abs(a) ** 1.5 * xp.reciprocal(2 + xp.square(b)),
        xp.stack([a.max(axis=1), xp.min(b, axis=1), a.std(axis=1), x[..., -1]], axis=1),
        xp.roll(a, 1, axis=1)[:, ::-1] / xp.linalg.norm(x, axis=1, keepdims=True),
        xp.expand_dims(heads.mean(axis=(1, 2)), 1) + xp.repeat(x[:, [3, 0]], 2, axis=1),
        (heads.transpose(0, 2, 1) @ net.parameter(np.ones((3, 1)))).squeeze(-1),
    ]
    return xp.concatenate(rows, axis=-1)


CASES = {
    **{name: (SENSORS, ACTIONS, {"preset": name}) for name in PRESETS if name != "drq"},
    "drq": (CAMERA, ACTIONS, {"preset": "drq", "conv_layers": ((4, 3, 2), (4, 3, 1))}),
    "mixture": (Box(-1, 1, (2, 3)), PINNED, {"components": 3}),
    "own trunk": (SENSORS, ACTIONS, {"trunk": gated}),
    "many functions": (SENSORS, ACTIONS, {"trunk": many_functions}),
    "discrete": (Discrete(20, start=-7), Discrete(4, start=3), {}),
    "one option": (Box(-1, 1, ()), Tuple([Discrete(1), Box(-1, 3, ())]), {}),
    "multi-discrete": (
        Dict(
            action_mask=Tuple([MultiBinary(7), MultiBinary(4)]),
            place=MultiDiscrete([[3, 2], [1, 4]], start=[[5, 0], [2, -9]]),
            flags=MultiBinary(3),
        ),
        Tuple([MultiDiscrete([3, 4], start=[-1, 10]), MultiBinary(2)]),
        {},
    ),
    "channels first": (Box(-2, 5, (3, 16, 20)), ACTIONS, SMALL_EYES),
    "history": (SENSORS, ACTIONS, {"history": 3}),
    "everything": (
        Dict(
            action_mask=MultiBinary(3),
            arm=Tuple([SENSORS, Box(-1, 1, (2,)), Box(-1, 1, ())]),
            camera=CAMERA,
            gear=Discrete(3, start=1),
            secret=Discrete(2),
        ),
        Dict(force=ACTIONS, gear=Discrete(3, start=-1)),
        {"history": 2, "components": 2, "critic_only": ("arm.1", "secret"), **SMALL_EYES},
    ),
}


def random_policy(space, actions, preset="default", offset=3.0, last_layer=1.0, **settings):
    """Every parameter is random, as after training. An agent's own would start near zero."""
    config = make_config(preset, {"actor_layers": (24, 24), **settings})
    model, rng = (
        Model(config, describe(softac.Spaces(space, actions), config)),
        np.random.default_rng(0),
    )
    interface = model.interface.visible

    def shaken(params):
        def new(name, shape):
            if name == "weight":
                return rng.normal(size=shape) / np.sqrt(shape[0])
            return rng.uniform(0.5, 1.5, shape) - (name in ("bias", "shift", "mean"))

        return [{n: np.float32(new(n, a.shape)) for n, a in layer.items()} for layer in params]

    seen, standardiser = interface.observations, None
    if config.normalize_observations:
        mean, inverse_std = rng.uniform(0.3, 3, (2, 1, seen.measured))
        standardiser = Standardiser(offset * mean, inverse_std)
    params = shaken(model.actor.init(rng, model.encoder.inputs(seen), config))
    params[-1] = {name: array * last_layer for name, array in params[-1].items()}
    encoders = [shaken(each) for each in model.encoder.init(rng, seen)]
    parts = model.encoder, encoders, model.actor, params, model.policy_head
    return softac.Policy(Actor(interface, standardiser, *parts, EnvName()), rng)


def value_of(nest, keys):
    return reduce(getitem, keys, nest)


def flat(leaves, nest):
    return np.concatenate([np.ravel(value_of(nest, leaf.keys)) for leaf in leaves], dtype=float)


def observe(policy, space, count):
    """Samples of the space, about the policy's mean, and with a legal option in each branch."""
    space.seed(1)
    rng, actor = np.random.default_rng(1), policy.actor
    seen, choices = actor.interface.observations, actor.interface.actions.choices
    observations = [space.sample() for _ in range(count)]
    for observation in observations:
        row = np.zeros(seen.width)
        if actor.standardiser:
            row[: seen.measured] = actor.standardiser.mean
        if seen.mask:
            row[seen.mask][choices.first + rng.integers(choices.sizes)] = 1
        for leaf in seen.leaves:
            if leaf.kind == "mask" or (leaf.kind == "numbers" and leaf.dtype != "int8"):
                array = value_of(observation, leaf.keys)
                array[...] = array + row[seen.columns[leaf]].reshape(leaf.shape)
    return observations

"""One observation is acted on by playback, and a batch by the plain pass. They must agree."""

import gc
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gymnasium.spaces import Box
from gymnasium.vector.utils import concatenate, create_empty_array
from policies import ACTIONS, CASES, SENSORS, observe, random_policy, value_of

import softac
from softac import SoftacError
from softac.deploy.actor import Actor


@pytest.mark.parametrize("deterministic", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_one_observation_is_acted_on_as_in_a_batch(case, deterministic, monkeypatch):
    space, actions, settings = CASES[case]
    actor = random_policy(space, actions, **settings | {"history": 1}).actor
    single, batched = (softac.Policy(actor, np.random.default_rng(2)) for _ in range(2))
    observations, leaves = observe(single, space, 20), actor.interface.actions.leaves
    batch = concatenate(space, observations, create_empty_array(space, 20))
    expected = batched.act(batch, deterministic)
    found = [single.act(observations[0], deterministic)]
    monkeypatch.delattr(Actor, "act")  # from here on, only playback can answer
    found += [single.act(observation, deterministic) for observation in observations[1:]]
    assert all(action in actions for action in found)
    for leaf in leaves:
        values = np.array([value_of(action, leaf.keys) for action in found])
        error = np.abs(values - value_of(expected, leaf.keys)).reshape(20, -1)
        assert values.dtype == leaf.dtype
        assert (error <= 1e-5 * np.subtract(leaf.high, leaf.low)).all()


def test_every_form_of_an_observation_gives_the_same_bits():
    policy, seen = random_policy(Box(-9, 9, (2, 2)), ACTIONS), np.array([[1, 2], [3, 4]])
    forms = [seen, np.float16(seen), np.float32(seen), np.asfortranarray(seen, float)]
    for form in forms:
        np.testing.assert_array_equal(policy.act(form), policy.act(seen.tolist()))
        np.testing.assert_array_equal(policy.controller().act(form), policy.act(seen.tolist()))


@pytest.mark.filterwarnings("error")
def test_the_quick_path_still_checks_its_input():
    policy = random_policy(SENSORS, ACTIONS)
    for bad in np.float32(np.nan), np.float32(-np.inf), np.float32(3e38), 1e200:
        with pytest.raises(SoftacError, match=r"at entry \[0\]"):
            policy.act(np.full(5, bad))
    for bad, message in (np.zeros(1), "shape"), (np.zeros(5, complex), "real numbers"):
        with pytest.raises(SoftacError, match=message):
            policy.act(bad)
    assert policy.act(np.full(5, 1e30)) in ACTIONS


def test_actions_are_the_callers_own_even_among_threads():
    policy = random_policy(SENSORS, ACTIONS, actor_layers=(256, 256))
    observations = observe(policy, SENSORS, 2_000)
    expected, interval = [policy.act(each).copy() for each in observations], sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(policy.act, observations))
    finally:
        sys.setswitchinterval(interval)
    np.testing.assert_array_equal(found, expected)


def test_a_trunk_that_cannot_be_recorded_still_acts():
    def sorting(net, x, widths):
        return net.xp.sort(net.norm(net.linear(x, widths[0])), axis=1)

    policy = random_policy(SENSORS, ACTIONS, trunk=sorting)
    (seen,) = observe(policy, SENSORS, 1)
    np.testing.assert_array_equal(policy.act(seen), policy.act(seen[None])[0])


def test_a_policy_that_has_acted_can_be_pickled_and_is_freed():
    policy, seen = random_policy(SENSORS, ACTIONS), np.ones(5)
    action, actor = policy.act(seen), weakref.ref(policy.actor)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(policy)).act(seen), action)
    del policy
    gc.collect()
    assert actor() is None


def test_acting_and_c_import_only_numpy_and_safetensors(tmp_path):
    random_policy(SENSORS, ACTIONS).save(tmp_path / "policy.safetensors")
    program = """if True:
        import sys
        before = set(sys.modules)
        import softac
        policy = softac.load_policy("policy.safetensors")
        policy.act([0] * 5), policy.controller().act([0] * 5, False), policy.export("policy.c")
        new = [sys.modules[name] for name in set(sys.modules) - before]
        roots = {each.__name__.split(".")[0] for each in new if hasattr(each, "__file__")}
        print(*sorted(roots - sys.stdlib_module_names))
    """
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.split() == ["numpy", "safetensors", "softac"]

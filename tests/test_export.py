"""Each export is run here as a user would run it, and compared with `Policy.act`."""

import ctypes
import json
import re
import subprocess
import sys
from collections import OrderedDict
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from own_trunk import __file__ as OWN_TRUNK
from own_trunk import gated
from policies import ACTIONS, CASES, SENSORS, flat, observe, random_policy, value_of
from using import invoke

import softac
from softac import SoftacError
from softac.deploy.actor import EnvName
from softac.deploy.export import c_file, onnx_model, program
from softac.deploy.recording.graph import ELEMENTWISE

STRICT = ["gcc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
FLOATS = np.ctypeslib.ndpointer(np.float32, flags="C")


def compiled(path, level="-O0"):
    library = path.with_suffix(".so")
    subprocess.run([*STRICT, level, "-shared", "-fPIC", path, "-o", library, "-lm"], check=True)
    return ctypes.CDLL(library)


def call(function, *arrays):
    function.argtypes = [FLOATS] * len(arrays)
    function(*arrays)


def c_actions(policy, episodes, path, level="-O0"):
    policy.export(path)
    library, interface, actions = compiled(path, level), policy.actor.interface, []
    for episode in episodes:
        if interface.observations.history > 1:
            library.softac_reset()
        for observation in episode:
            actions.append(np.empty(sum(a.size for a in interface.actions.leaves), np.float32))
            entries = flat(interface.observations.leaves, observation).astype(np.float32)
            call(library.softac_act, entries, actions[-1])
    return np.array(actions)


def onnx_actions(policy, episodes, path):
    """All the episodes at once, as a batch."""
    policy.export(path)
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    keys = json.loads(session.get_modelmeta().custom_metadata_map["keys"])
    inputs = {each.name: each.shape for each in session.get_inputs()}
    outputs = [each.name for each in session.get_outputs()]
    feeds, actions = {}, []
    if policy.actor.interface.observations.history > 1:
        feeds["memory"] = np.zeros((len(episodes), inputs.pop("memory")[1]), np.float32)
    for batch in zip(*episodes, strict=True):
        for name in inputs:
            feeds[name] = np.array([value_of(each, keys[name]) for each in batch], np.float32)
        found = dict(zip(outputs, session.run(None, feeds), strict=True))
        if "memory" in feeds and "next_memory" in found:
            feeds["memory"] = found.pop("next_memory")
        actions.append(np.hstack([a.reshape(len(batch), -1) for a in found.values()]))
    return np.concatenate(np.swapaxes(actions, 0, 1))


def assert_exports_agree(policy, space, folder, count=1_000, level="-O0"):
    leaves, observations = policy.actor.interface.actions.leaves, observe(policy, space, count)
    episodes = [observations[start : start + 5] for start in range(0, count, 5)]
    expected = []
    for episode in episodes:
        controller = policy.controller()
        expected += [flat(leaves, controller.act(observation)) for observation in episode]
    ranges = np.concatenate([np.subtract(leaf.high, leaf.low) for leaf in leaves])
    assert (np.ptp(expected, axis=0) >= 0.02 * ranges).all(), "the policy must heed what it sees"
    in_onnx = onnx_actions(policy, episodes, folder / "policy.onnx")
    in_c = c_actions(policy, episodes, folder / "policy.c", level)
    for found in in_onnx, in_c:
        assert (np.abs(found - expected) - 1e-5 * ranges).max() <= 0


@pytest.mark.parametrize("case", CASES)
def test_onnx_and_c_act_as_numpy_does(case, tmp_path):
    space, actions, settings = CASES[case]
    # Some of gcc's warnings come only when it optimises.
    level = "-O2" if case in ("default", "everything") else "-O0"
    assert_exports_agree(random_policy(space, actions, **settings), space, tmp_path, level=level)


def test_with_action_repeat_an_export_is_called_once_for_each_hold(tmp_path):
    policy = random_policy(SENSORS, ACTIONS, history=2, action_repeat=3)
    episode, controller = observe(policy, SENSORS, 12), policy.controller()
    expected = [controller.act(observation) for observation in episode]
    for run, name in (onnx_actions, "policy.onnx"), (c_actions, "policy.c"):
        held = np.repeat(run(policy, [episode[::3]], tmp_path / name), 3, axis=0)
        assert (np.abs(held - expected) <= 1e-5 * (ACTIONS.high - ACTIONS.low)).all()
    assert "#define SOFTAC_ACTION_REPEAT 3\n" in (tmp_path / "policy.c").read_text()


def test_a_small_signal_on_a_big_offset_survives(tmp_path):
    space = Box(-np.inf, np.inf, (3,), np.float32)
    policy = random_policy(space, ACTIONS, offset=1e6)
    mean, inverse_std = policy.actor.standardiser
    assert np.abs((mean - mean.astype(np.float32)) * inverse_std).max() > 1e-3
    assert_exports_agree(policy, space, tmp_path, count=100)


def test_a_signal_that_float32_cannot_carry_is_warned_of(tmp_path):
    policy = random_policy(Box(-np.inf, np.inf, (3,), np.float64), ACTIONS, offset=1e9)
    with pytest.warns(UserWarning, match="varies too little"):
        policy.export(tmp_path / "policy.onnx")


def test_float32_actions_stay_within_float64_bounds(tmp_path):
    policy = random_policy(SENSORS, Box(-0.1, 0.1, (2,), np.float64), last_layer=1e3)
    episodes = [observe(policy, SENSORS, 50)]
    actions = onnx_actions(policy, episodes, tmp_path / "policy.onnx").astype(float)
    assert -0.1 <= actions.min() < -0.0999999 < 0.0999999 < actions.max() <= 0.1


def test_the_onnx_model_declares_what_it_takes_and_gives(tmp_path):
    space, actions, settings = CASES["everything"]
    random_policy(space, actions, **settings, action_repeat=4).export(tmp_path / "nested.onnx")
    random_policy(SENSORS, ACTIONS).export(tmp_path / "lone.onnx")
    nested, lone = (onnx.load(tmp_path / f"{name}.onnx") for name in ("nested", "lone"))

    def declared(values):
        return dict(onnx.helper.printable_value_info(v)[1:-1].split("[") for v in values)

    assert declared(lone.graph.input) == {"observation": "FLOAT, batchx5"}
    assert declared(lone.graph.output) == {"action": "FLOAT, batchx3"}
    assert (lone.ir_version, lone.opset_import[0].version) == (8, 17)
    inputs, outputs = declared(nested.graph.input), declared(nested.graph.output)
    assert inputs.pop("memory") == outputs.pop("next_memory")
    assert sorted(inputs) == ["action_mask", "arm.0", "arm.2", "camera", "gear"]
    assert outputs == {"force": "FLOAT, batchx3", "action.gear": "INT64, batch"}
    assert {p.key: p.value for p in nested.metadata_props}["action_repeat"] == "4"
    assert sorted(file.name for file in tmp_path.iterdir()) == ["lone.onnx", "nested.onnx"]


def test_awkward_names_stay_text(tmp_path):
    keys = ["*/ int x; /*", "??/", "a\\\n#error", "", "a.b", "a_b", "memory", "action", "Add_3"]
    keys += ["\0", "\ud800", "é", "$prefix", "size"]
    space = Dict(OrderedDict({key: Box(-1, 1, (1,)) for key in keys} | {"a": Dict(b=SENSORS)}))
    actions = Dict({"": ACTIONS, "a.b": Discrete(3), "next_memory": ACTIONS})
    policy = random_policy(space, actions, history=2)
    policy = softac.Policy(replace(policy.actor, env=EnvName("*/\n#error ??/\n/*")))
    assert_exports_agree(policy, space, tmp_path, count=50)
    offsets = re.findall(
        r"#define \w+OBSERVATION\w+OFFSET (\d+)", (tmp_path / "policy.c").read_text()
    )
    assert offsets == [str(offset) for offset in range(len(keys) + 1)]


def test_two_prefixes_share_a_program_and_the_macros_give_the_layout(tmp_path):
    space = Dict(OrderedDict(speed=Box(-1, 1, (2,)), arm=Dict(gear=Discrete(3, start=1))))
    left, right = random_policy(space, ACTIONS), random_policy(space, ACTIONS, history=2)
    left.export(tmp_path / "left.c", prefix="left")
    right.export(tmp_path / "right.c", prefix="right")
    (tmp_path / "main.c").write_text(r"""
        #include <stdio.h>
        #include "left.c"
        #define RIGHT_DECLARATIONS_ONLY
        #include "right.c"
        int main(void) {
            float seen[LEFT_OBSERVATION_SIZE] = {0}, action[LEFT_ACTION_SIZE];
            float memory[RIGHT_MEMORY_SIZE] = {0};
            seen[LEFT_OBSERVATION_ARM_GEAR_OFFSET] = 3;
            seen[LEFT_OBSERVATION_SPEED_OFFSET + LEFT_OBSERVATION_SPEED_LENGTH - 1] = 0.5f;
            left_act(seen, action);
            printf("%.9g\n", action[0]);
            for (int step = 0; step < 2; step++) {
                right_step(memory, seen, action);
                printf("%.9g\n", action[0]);
            }
        }
    """)
    subprocess.run([*STRICT, "main.c", "right.c", "-o", "main", "-lm"], cwd=tmp_path, check=True)
    found = [float(line) for line in subprocess.check_output(tmp_path / "main").split()]
    seen, controller = {"speed": [0, 0.5], "arm": {"gear": 3}}, right.controller()
    expected = [left.act(seen)[0], controller.act(seen)[0], controller.act(seen)[0]]
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("name", ["policy.onnx", "policy.c"])
@pytest.mark.parametrize("fault", ["a slightly wrong function", "a wrong pick", "no history"])
def test_a_wrong_export_is_refused_and_the_old_file_kept(name, fault, tmp_path, monkeypatch):
    if fault == "a slightly wrong function":
        policy = random_policy(SENSORS, ACTIONS, last_layer=0.05)  # where sin is nearly tanh
        monkeypatch.setitem(ELEMENTWISE, "tanh", ELEMENTWISE["sin"])
    elif fault == "a wrong pick":
        policy = random_policy(SENSORS, Discrete(3))
        monkeypatch.setitem(ELEMENTWISE, "add", ELEMENTWISE["subtract"])
    else:
        policy, after = random_policy(SENSORS, ACTIONS, history=2), program._after
        monkeypatch.setattr(program, "_after", lambda old, on, *rest: after(old, 0 * on, *rest))
    (tmp_path / name).write_text("old")
    with pytest.raises(SoftacError, match="where the policy gives"):
        policy.export(tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_near_tie_that_falls_the_other_way_is_not_refused(tmp_path, monkeypatch):
    actor = random_policy(SENSORS, Discrete(3), history=2).actor
    last = actor.params[-1]
    last["weight"][:, 1] = last["weight"][:, 0]
    last["bias"][0, 1] = last["bias"][0, 0] - 1e-6
    nudged = {**last, "bias": last["bias"] + np.float32([[0, 2e-6, 0]])}
    other = replace(actor, params=[*actor.params[:-1], nudged])
    monkeypatch.setattr(onnx_model, "record_decision", lambda _: program.record_decision(other))
    policy = softac.Policy(actor)
    episodes = [[observation] for observation in observe(policy, SENSORS, 50)]
    assert 1 in onnx_actions(policy, episodes, tmp_path / "policy.onnx")
    assert 1 not in [policy.controller().act(observation) for (observation,) in episodes]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda xp, x: xp.sort(x, axis=1), "calls sort"),
        (lambda xp, x: xp.arctan(x), "calls arctan"),
        (lambda xp, x: x - x.mean(axis=0), "mixes the rows"),
        (lambda xp, x: xp.asarray(x), "plain array"),
        (lambda xp, x: x if x[0, 0] > 0 else -x, "branches"),
        (lambda xp, x: x.T.T, "array's T"),
        (lambda xp, x: x * len(x), "treat each row alone"),
    ],
)
def test_a_trunk_that_cannot_be_exported_is_refused(step, message, tmp_path):
    def trunk(net, x, widths):
        return step(net.xp, net.linear(x, widths[0]))

    with pytest.raises(SoftacError, match=message):
        random_policy(SENSORS, ACTIONS, preset="classic", trunk=trunk).export(tmp_path / "p.onnx")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "prefix", "message"),
    [
        ("policy.pt", None, ".onnx, .c or .safetensors"),
        ("policy.onnx", "arm", "no effect"),
        ("policy.c", "2arm", "name in C"),
        ("policy.c", "arm\n", "name in C"),
        ("policy.c", "", "name in C"),
        ("file/policy.onnx", None, "Cannot write"),
    ],
)
def test_bad_requests_are_refused(name, prefix, message, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SoftacError, match=message):
        random_policy(SENSORS, ACTIONS).export(tmp_path / name, prefix=prefix)


def test_options_that_float32_cannot_tell_apart_are_refused(tmp_path):
    with pytest.raises(SoftacError, match="cannot tell apart"):
        random_policy(SENSORS, MultiDiscrete([2], start=[2**24])).export(tmp_path / "policy.c")


def test_only_onnx_needs_the_extra_and_c_needs_no_compiler(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, onnx_model.__name__)
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    policy = random_policy(SENSORS, ACTIONS)
    with pytest.raises(SoftacError, match=r"softac\[onnx\]"):
        policy.export(tmp_path / "policy.onnx")
    with pytest.warns(UserWarning, match="not checked"):
        policy.export(tmp_path / "policy.c")
    assert [file.name for file in tmp_path.iterdir()] == ["policy.c"]


def test_a_compiler_that_fails_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(c_file, "COMPILERS", ["false"])
    with pytest.raises(SoftacError, match=r"could not be checked.*false"):
        random_policy(SENSORS, ACTIONS).export(tmp_path / "policy.c")


def test_the_command_takes_the_best_policy_with_its_trunk(tmp_path):
    best = random_policy(SENSORS, ACTIONS, trunk=gated)
    best.save(tmp_path / "best.safetensors")
    random_policy(SENSORS, ACTIONS).save(tmp_path / "latest.safetensors")

    def run(name, *options):
        flags = "--best", "--trunk", f"{OWN_TRUNK}:gated", *options
        assert invoke("export", tmp_path, tmp_path / name, *flags).exit_code == 0
        return tmp_path / name

    (seen,), action = observe(best, SENSORS, 1), np.empty(3, np.float32)
    call(compiled(run("out.c", "--prefix", "arm")).arm_act, seen, action)
    np.testing.assert_allclose(action, best.act(seen), rtol=1e-4)
    copy = softac.load_policy(run("out.safetensors"), trunk=gated)
    np.testing.assert_array_equal(copy.act(seen), best.act(seen))

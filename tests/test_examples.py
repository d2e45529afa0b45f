import numpy as np
import own_trunk
import pytest
import several_modes as modes
from tiny import small_agent
from using import invoke

import softac
from softac import SoftacError


def test_a_mixture_keeps_two_equally_good_actions_and_one_gaussian_does_not():
    def keeps_both(components):
        shares = modes.shares_near(modes.peak_samples(components), modes.PEAKS, 0.2)
        return all(0.4 < share < 0.6 for share in shares)

    assert (keeps_both(4), keeps_both(1)) == (True, False)


def test_a_mixture_reaches_every_goal():
    shares = modes.shares_near([path[-1] for path in modes.goal_paths(4)], modes.GOALS, 1)
    assert shares.min() > 0.05
    assert shares.sum() > 0.95


def test_a_users_trunk_trains_and_must_be_passed_again_to_load(tmp_path):
    agent = small_agent(trunk=own_trunk.gated, dropout=0.1, run_dir=tmp_path).learn(300)
    shares = [layer["value"] for layer in agent.policy.actor.params if "value" in layer]
    assert len(shares) == 2
    assert np.all(np.array(shares) != 0.5)
    loaded = softac.load_policy(tmp_path, trunk=own_trunk.gated)
    assert loaded.act([1, 0, 0]) == agent.policy.act([1, 0, 0])

    with pytest.raises(SoftacError, match=r"'custom:gated'.* Pass it again"):
        softac.load_policy(tmp_path)
    for other in (
        lambda net, x, widths: -own_trunk.gated(net, x, widths),
        lambda net, x, _: net.norm(x),
    ):
        with pytest.raises(SoftacError, match="computes something else"):
            softac.load_policy(tmp_path, trunk=other)


def test_the_command_takes_a_trunk_from_a_file(tmp_path):
    trunk, folder = ["--trunk", f"{own_trunk.__file__}:gated"], str(tmp_path)
    commands = [
        ["train", "Pendulum-v1", "--steps", "5", "--run-dir", folder, *trunk],
        ["eval", folder, *trunk],
        ["eval", folder],
    ]
    assert [invoke(*command).exit_code for command in commands] == [0, 0, 2]

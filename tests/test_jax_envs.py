"""JAX envs, and the compiled loop that steps them."""

import re
import sys
from pathlib import Path

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pure
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary
from resumable import digest
from tiny import recorded
from using import metrics

import softac
from softac import SoftacError
from softac.envs.building import make_fleet
from softac.envs.pure.fleet import PureFleet
from softac.runs import fitting

pytestmark = pytest.mark.filterwarnings("error:The resume is approximate")
SETTINGS = pure.TINY | {"num_envs": 3, "updates_per_step": 0.3, "warmup_steps": 30}


class InPython(gymnasium.Env):
    """The same functions in a plain loop, with nothing of softac's."""

    observation_space, action_space = Box(-np.inf, np.inf, (2,)), Box(-2, 2, (1,))
    functions = pure.walk()
    pure_reset, pure_step = map(staticmethod, map(jax.jit, (functions._reset, functions._step)))

    def reset(self, *, seed=None, options=None):
        used, self.key = jax.random.split(self.key if seed is None else jax.random.PRNGKey(seed))
        (self.state, seen), self.length = self.pure_reset(used), 0
        return np.array(seen), {}

    def step(self, action):
        used, self.key = jax.random.split(self.key)
        self.state, seen, reward, terminated = self.pure_step(self.state, action, used)
        self.length += 1
        return np.array(seen), float(reward), bool(terminated), self.length == 7, {}


def assert_same_replay(ours, theirs, tolerance):
    ours, theirs = ours._run.replay.ring, theirs._run.replay.ring
    assert (ours.steps, ours.oldest, ours.written) == (theirs.steps, theirs.oldest, theirs.written)
    for left, right in zip(ours.rows.columns, theirs.rows.columns, strict=True):
        np.testing.assert_allclose(left.astype(float), right.astype(float), atol=tolerance)


def test_the_compiled_loop_stores_and_learns_what_a_python_loop_does():
    """With a chunk to a lap, the two have one schedule. So even the actor's steps agree."""
    settings = SETTINGS | {"num_envs": 4, "updates_per_step": 0.25, "warmup_steps": 32}
    settings |= {"history": 2, "buffer_size": 120, "sampling": "prioritized"}
    agents = [softac.SAC(env, **settings) for env in (pure.walk, InPython)]
    for agent in agents:
        agent.add_demonstrations(recorded(InPython(), 20)).learn(240)
    compiled, plain = agents
    assert_same_replay(compiled, plain, 1e-4)
    rows = compiled._run.replay.ring.rows
    assert rows.terminated[rows.number > 0].any()
    assert (rows.position == 7).any()  # a time limit's last observation, in a row of its own
    assert compiled.updates == plain.updates == 52
    for ours, theirs in zip(*(jax.tree.leaves(a._pipeline.state) for a in agents), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
    ours, theirs = (agent._run.collector.recent_means() for agent in agents)
    assert ours == pytest.approx(theirs, abs=1e-4)
    assert compiled.evaluate(12).returns == pytest.approx(plain.evaluate(12).returns, abs=1e-3)


def test_a_held_action_stops_at_its_episodes_end():
    settings = SETTINGS | {"action_repeat": 3, "num_envs": 1, "warmup_steps": 100}
    compiled, plain = (softac.SAC(env, **settings).learn(60) for env in (pure.walk, InPython))
    assert_same_replay(compiled, plain, 1e-6)


def test_gymnasiums_functional_pendulum_is_learned_in_parallel():
    agent = softac.SAC("phys2d/Pendulum-v0", preset="parallel").learn(60_000)
    assert "256 envs in the compiled loop" in agent._run.whereabouts
    score = agent.evaluate().mean
    assert score > -200

    env, total = gymnasium.make("phys2d/Pendulum-v0"), 0.0
    (seen, _), policy = env.reset(seed=2**31), agent.policy
    for _ in range(200):
        seen, reward, *_ = env.step(policy.act(seen))
        total += reward
    assert agent.evaluate(1).mean == pytest.approx(total, rel=1e-3, abs=0.1)


@pytest.mark.parametrize("compile_loop", [True, False])
def test_saving_at_any_round_changes_nothing(compile_loop, tmp_path):
    env = pure.walk()
    settings = SETTINGS | {"compile_loop": compile_loop, "buffer_size": 60}
    agent = softac.SAC(env, **settings)
    for steps in (0, 4, 41):
        agent.learn(steps).save(tmp_path)
        agent = softac.SAC.load(tmp_path, env)
    assert digest(agent.learn(60)) == digest(softac.SAC(env, **settings).learn(105))


def test_any_spaces_and_many_updates_to_a_round():
    def reset(key):
        picture = jax.random.randint(key, (16, 16), 0, 255).astype(jnp.uint8)
        return (), {"picture": picture, "dial": jnp.int32(3)}

    def step(state, action, key):
        return *reset(key), action["gear"] * action["pedal"][0], False, action["gear"] == 2

    actions = Dict(gear=Discrete(2, start=1), pedal=Box(1, 2, (1,)))
    seen = Dict(picture=Box(0, 255, (16, 16), np.uint8), dial=Discrete(2, start=2))
    settings = SETTINGS | {"updates_per_step": 4, "conv_layers": (2, 8, 8)}
    agent = softac.SAC(softac.JaxEnv(reset, step, actions, seen), **settings).learn(60)
    assert agent.updates == 120
    rows = agent._run.replay.ring.rows
    (pedal, gear), rewards = rows.action[rows.number > 0].T, rows.reward[rows.number > 0]
    np.testing.assert_allclose(rewards, (gear + 1) * (pedal / 2 + 1.5), rtol=1e-6)
    assert agent._run.collector.episodes == gear.sum() > 0


def test_a_bad_observation_is_named_and_the_run_is_kept(tmp_path):
    env = pure.walk(bad_at=5)
    agent = softac.SAC(env, run_dir=tmp_path, **SETTINGS | {"eval_every": 0, "warmup_steps": 0})
    with pytest.raises(SoftacError, match=r"step 5 of its episode.* is nan at entry") as refusal:
        agent.learn(1_000)
    step, lane = map(int, re.match(r"At step (\d+) \(env (\d)", str(refusal.value)).groups())
    assert step == agent.steps + lane + 1
    kept = softac.SAC.load(tmp_path, env)
    assert digest(kept) == digest(agent)
    assert np.isfinite(kept._run.replay.ring.rows.observation.numbers).all()


def test_the_devices_replay_shares_no_memory_with_pythons():
    """JAX shares an array's memory if that happens to be aligned, so many sizes are tried."""
    env = pure.walk()
    for rows in range(60, 120, 6):
        run = softac.SAC(env, buffer_size=rows, **SETTINGS)._run
        held = {column.ctypes.data for column in run.replay.ring.rows.columns}
        on_device = jax.tree.leaves(run.driver._take_replay())
        assert held.isdisjoint(column.unsafe_buffer_pointer() for column in on_device)


def test_a_diverged_actors_steps_are_not_stored():
    agent = softac.SAC(pure.walk, **SETTINGS).learn(3)
    laps = agent._run.driver._laps
    laps[0] = laps[0]._replace(action=laps[0].action * np.nan)
    with pytest.raises(SoftacError, match="diverged"):
        agent.learn(3)
    assert agent.steps == 3
    assert agent.learn(6).steps == 9


def test_seeds_train_together(tmp_path):
    settings = SETTINGS | {"steps": 90, "seeds": [0, 1], "log_every": 30}
    sweep = softac.sweep(f"{pure.__file__}:walk", together=True, run_dir=tmp_path, **settings)
    assert not sweep.failures
    assert len(metrics(tmp_path / "seed_1")) == 3
    assert not (tmp_path / "seed_1/output.log").read_text()
    alone = softac.SAC(pure.walk, seed=1, **SETTINGS).learn(90)
    assert_same_replay(softac.SAC.load(tmp_path / "seed_1", pure.walk), alone, 1e-4)
    assert sweep.runs[1]["return"] == pytest.approx(alone.evaluate().mean, abs=1e-3)
    assert sweep.runs[0]["return"] != sweep.runs[1]["return"]


def test_brax_wrappers_come_off_and_privileged_state_is_the_critics_alone():
    def wrapped(name, env, **attributes):
        wrapper = type(name, (pure.Braxlike,), {"step": None})()
        vars(wrapper).update(env=env, **attributes)
        return wrapper

    episodic = wrapped("EpisodeWrapper", pure.Braxlike(), episode_length=9, action_repeat=1)
    agent = softac.SAC(wrapped("AutoResetWrapper", episodic), **pure.TINY)
    assert agent.policy.act({"state": np.zeros(2)}).shape == (2,)
    assert agent.evaluate(1).lengths == [9]
    with pytest.raises(SoftacError, match="this env's EpisodeWrapper"):
        softac.SAC(wrapped("Mine", episodic))


def test_what_needs_python_is_stepped_from_python():
    def reset(key):
        return (), {"action_mask": jnp.array([0, 1], jnp.int8), "x": jnp.zeros(1)}

    def step(state, action, key):
        return *reset(key), action, False

    spaces = Discrete(2), Dict(action_mask=MultiBinary(2), x=Box(0, 1))
    masked = softac.SAC(softac.JaxEnv(reset, step, *spaces, time_limit=4), **pure.TINY).learn(8)
    assert not masked.config.compile_loop
    assert masked._run.collector.recent_means()["episode_return"] == 4

    scaled = gymnasium.wrappers.TransformReward(gymnasium.make("phys2d/Pendulum-v0"), abs)
    assert not isinstance(make_fleet(scaled), PureFleet)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda s, a, k: (s, s, 1.0 if a[0] > 0 else 0.0, False), "step cannot be compiled"),
        (lambda s, a, k: (s, s, 0.0), r"must return \(state, observation, reward, terminated\)"),
        (lambda s, a, k: (s, s, s, False), r"reward has shape \(2,\)"),
        (lambda s, a, k: (s[:1], s, 0.0, False), r"state is of shape \(2,\) after reset, but"),
        (lambda s, a, k: (s, {"x": s}, 0.0, False), "observation is .* absent after step"),
    ],
)
def test_a_bad_env_is_refused_as_it_is_made(step, message):
    with pytest.raises(SoftacError, match=message):
        softac.JaxEnv(lambda key: (jnp.zeros(2), jnp.zeros(2)), step, Box(-1, 1))


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (pure.walk, {"env_workers": True}, "env_workers has no effect on a JAX env"),
        (pure.walk, {"buffer_size": 10**12}, "on the device 'cpu'.* Lower buffer_size"),
        ("Pendulum-v1", {"compile_loop": False}, "no effect without a JAX env"),
        ("Pendulum-v1", {"device": "gpu:99"}, "no device 'gpu:99'.* Set device='auto'"),
        ("Pendulum-v1", {"device": "cuda"}, "must be 'cpu' or 'gpu'"),
        ("playground/CheetahRun", {}, r"softac\[playground\]"),
    ],
)
def test_refusals(env, settings, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco_playground", None)
    with pytest.raises(SoftacError, match=message):
        softac.SAC(env, **settings)


def test_auto_takes_a_gpu_only_for_enough_work(monkeypatch):
    monkeypatch.setattr(fitting, "device_exists", lambda name: True)
    monkeypatch.setattr(fitting, "find_device", lambda name: jax.devices("cpu")[0])

    def chosen(env, **settings):
        config = softac.core.presets.make_config("default", settings)
        return fitting.fit_config(config, fitting.Environments(env, None, config)).device

    assert chosen("Pendulum-v1") == chosen(pure.walk, num_envs=256, **pure.TINY) == "gpu"
    assert chosen("Pendulum-v1", **pure.TINY) == chosen(pure.walk) == "cpu"


def test_a_run_moves_between_devices(tmp_path, monkeypatch):
    """A second CPU device stands in for a GPU, unless there is one."""
    other = "gpu" if fitting.device_exists("gpu") else "cpu:1"
    env = pure.walk()
    agent = softac.SAC(env, device=other, **SETTINGS).learn(60)
    on_device = agent._pipeline.state, agent._run.driver._replay, agent._run.driver._carry
    assert {a.device for a in jax.tree.leaves(on_device)} == {fitting.find_device(other)}
    agent.save(tmp_path)
    moved = softac.SAC.load(tmp_path, env, device="cpu").learn(30)
    assert moved._pipeline.state.updates.device == jax.devices("cpu")[0]
    assert_same_replay(moved, agent.learn(30), 1e-2)

    monkeypatch.setattr("softac.runs.resuming.device_exists", lambda name: False)
    assert softac.SAC.load(tmp_path, env).config.device == "cpu"


@pytest.mark.parametrize("eval_env", [None, pure.walk])
def test_envs_stepped_from_python_are_on_the_runs_device(eval_env, tmp_path):
    """Which is not JAX's default one, whether or not there is a GPU."""
    settings = SETTINGS | {"device": "cpu:1", "compile_loop": False}
    softac.SAC(pure.walk, **settings).learn(12).save(tmp_path)
    for agent in (
        softac.SAC(pure.walk, eval_env=eval_env, **settings),
        softac.SAC.load(tmp_path, pure.walk, eval_env=eval_env),
    ):
        agent.learn(3).evaluate(1)
        lanes = agent._envs.training.fleet._now, agent._envs.evaluation.fleet._now
        assert {a.device for a in jax.tree.leaves(lanes)} == {jax.devices("cpu")[1]}


def test_a_lap_that_is_longer_than_the_replay_writes_each_row_once(monkeypatch):
    """The loop promises XLA so."""
    agent = softac.SAC(pure.walk, **SETTINGS | {"buffer_size": 12, "updates_per_step": 0.05})
    loop, written = agent._run.driver._loop, []

    def spy(plan, replays, runs, call=loop.call):
        written.extend(run.changed for run in runs)
        return call(plan, replays, runs)

    monkeypatch.setattr(loop, "call", spy)
    agent.learn(90)
    assert {tuple(sorted(rows)) for rows in written} == {tuple(range(12))}


@pytest.mark.parametrize(
    ("package", "name"),
    [("brax", "brax/inverted_pendulum"), ("mujoco_playground", "playground/CartpoleBalance")],
)
@jax.numpy_rank_promotion("allow")
def test_the_suites_own_envs(package, name, tmp_path):
    pytest.importorskip(package)
    agent = softac.SAC(name, env_kwargs={"episode_length": 5}, **SETTINGS).learn(45)
    agent.save(tmp_path)
    assert digest(softac.SAC.load(tmp_path).learn(30)) == digest(agent.learn(30))
    assert max(agent.evaluate(2).lengths) == 5
    with pytest.raises(SoftacError, match=f"Did you mean '{name}'"):
        softac.SAC(name + "x")


def test_the_example_runs():
    example = Path(__file__).parents[1] / "examples/hovering.py"
    policy = softac.SAC(f"{example}:make", **pure.TINY).policy
    assert policy.act({"position": [0, 0], "velocity": [0, 0]}).shape == (2,)

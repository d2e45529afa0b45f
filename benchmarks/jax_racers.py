"""One library's run on a Playground task, in the process that `jax_envs.py` gives it."""

import json
import sys
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp

EPISODES = 10


class Finished(Exception):
    pass


class Race:
    """(steps, seconds, return) at each evaluation. Evaluating is off the clock."""

    def __init__(self, task, seed, goal, every, most_seconds, started, settings):
        self.task, self.seed, self.every, self.settings = task, seed, every, settings
        self._goal, self._most_seconds, self.started = goal, most_seconds, started
        self.curve = []

    @contextmanager
    def paused(self):
        since = time.time()
        yield
        self.started += time.time() - since

    def report(self, steps, score):
        seconds = time.time() - self.started
        self.curve.append((int(steps), round(seconds, 2), round(float(score), 1)))
        if score >= self._goal or seconds > self._most_seconds:
            raise Finished


def softac_racer(race):
    import softac

    agent = softac.SAC(
        f"playground/{race.task}", preset="parallel", seed=race.seed, **race.settings
    )
    while True:
        agent.learn(race.every)
        with race.paused():
            score = agent.evaluate(EPISODES).mean
        race.report(agent.steps, score)


def playground_env(task):
    from mujoco_playground import registry

    return registry.load(task, config_overrides={"impl": "jax"})


def brax_racer(race):
    """With the settings that Playground has tuned for its dm_control tasks."""
    from brax.training.agents.sac import networks, train
    from mujoco_playground import wrapper
    from mujoco_playground.config.dm_control_suite_params import brax_sac_config

    # Brax still calls this, which JAX has dropped. For one device it only adds an axis.
    jax.device_put_replicated = lambda tree, _: jax.tree.map(lambda x: jnp.array(x)[None], tree)
    env, settings = playground_env(race.task), brax_sac_config("CheetahRun").to_dict()
    del settings["num_resets_per_eval"]  # which its SAC does not take
    settings |= {"episode_length": env._config.episode_length, **race.settings}
    settings["num_evals"] = settings["num_timesteps"] // race.every + 1
    settings["network_factory"] = partial(networks.make_sac_networks, **settings["network_factory"])

    def progress(steps, metrics):
        race.started += metrics["eval/epoch_eval_time"]
        race.report(steps, metrics["eval/episode_reward"])

    train.train(
        env,
        **settings,
        seed=race.seed,
        wrap_env_fn=wrapper.wrap_for_brax_training,
        num_eval_envs=EPISODES,
        deterministic_eval=True,
        progress_fn=progress,
    )


def rejax_racer(race):
    """It has no tuned settings for these tasks. These were the better of two that were tried."""
    import rejax
    from brax.envs.wrappers.training import EpisodeWrapper
    from rejax.compat.brax2gymnax import Brax2GymnaxEnv

    bare = playground_env(race.task)
    env = Brax2GymnaxEnv(EpisodeWrapper(bare, bare._config.episode_length, 1))
    settings = {"num_envs": 128, "num_epochs": 32, "batch_size": 256, "learning_rate": 3e-3}
    settings |= {"buffer_size": 2**17, "fill_buffer": 8_192, "polyak": 0.98, **race.settings}
    agent = rejax.SAC.create(
        env=env,
        **settings,
        normalize_observations=True,
        total_timesteps=race.every,
        eval_freq=race.every,
    ).replace(eval_callback=lambda *_: (), skip_initial_evaluation=True)

    @jax.jit
    def evaluate(state):
        def act(seen, _):
            seen = agent.normalize_obs(state.obs_rms_state, seen)[None]
            normal = agent.actor.apply(state.actor_ts.params, seen, method="_action_dist")
            return jnp.tanh(normal.mean()[0])

        limit, key = env.max_steps_in_episode, jax.random.PRNGKey(0)
        return rejax.evaluate.evaluate(act, key, env, agent.env_params, EPISODES, limit)[1].mean()

    # Without weak types, or the second call would be compiled anew.
    state = jax.jit(agent.init_state)(jax.random.PRNGKey(race.seed))
    state = jax.tree.map(lambda array: array.astype(array.dtype), state)
    train = jax.jit(lambda state: agent.train(train_state=state)[0], donate_argnums=0)
    while True:
        state = jax.block_until_ready(train(state))
        with race.paused():
            score = float(evaluate(state))
        race.report(state.global_step, score)


RACERS = {"softac": softac_racer, "brax": brax_racer, "rejax": rejax_racer}

if __name__ == "__main__":
    racer, path, job = sys.argv[1:]
    race = Race(**json.loads(job))
    with suppress(Finished):
        RACERS[racer](race)
    Path(path).write_text(json.dumps(race.curve))

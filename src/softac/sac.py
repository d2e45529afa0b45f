"""The object that users hold. It wires the parts together, and holds no maths."""

import os
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from softac.core.config import Config
from softac.core.errors import SoftacError
from softac.core.kinds import count
from softac.core.presets import make_config
from softac.core.randomness import Purpose, generator
from softac.core.spaces import as_rows
from softac.core.types import HostArray
from softac.deploy.policy import Policy
from softac.envs.sources import EnvSource
from softac.learner.model import Model
from softac.runs.collector import Collector
from softac.runs.environments import Environments
from softac.runs.evaluation import Evaluation, evaluate
from softac.runs.hardware import best_precision, enable_compile_cache
from softac.runs.loop import learn
from softac.runs.pipeline import Pipeline
from softac.runs.recorder import make_recorder
from softac.runs.training import Trainer, warmup_for


class SAC:
    """A Soft Actor-Critic agent.

    Args:
        env: A Gymnasium id, `"path/to/file.py:Name"`, an env, or a function that makes one.
        preset: The recipe to start from; `softac presets` lists them.
        seed: On one machine, the same seed gives the same bits.
        run_dir: A new folder for the config, metrics and policies. Without it none are written.
        eval_env: Where to evaluate. By default a second env is built, if `env` allows it.
        **settings: Changes to the preset, such as `gamma=0.98`; see `softac train --help`.
    """

    def __init__(
        self,
        env: EnvSource,
        *,
        preset: str = "default",
        seed: int = 0,
        run_dir: str | os.PathLike[str] | None = None,
        eval_env: EnvSource | None = None,
        **settings: Any,
    ) -> None:
        config = make_config(preset, {"seed": seed, **settings})
        self._envs = envs = Environments(env, eval_env, config)
        self._closed = False
        with ExitStack() as on_refusal:
            on_refusal.callback(envs.close)
            self._config = config = _resolve(config, envs.training.time_limit)
            interface = envs.interface
            model = Model(config, interface.observation_size, interface.action.size)
            self._collector = Collector(
                envs.training, interface, config, model.gaussians.noise_size
            )
            enable_compile_cache()
            self._pipeline = Pipeline(model, interface, envs.name)
            self._trainer = Trainer(config, self._collector, self._pipeline)
            self._recorder = make_recorder(run_dir, preset, self._trainer, envs)
            on_refusal.pop_all()
        self._acting_rng = generator(config.seed, Purpose.ACTING)

    @property
    def config(self) -> Config:
        """Every setting, as it is used."""
        return self._config

    @property
    def steps(self) -> int:
        """Transitions stored so far."""
        return self._trainer.steps

    @property
    def updates(self) -> int:
        """Critic updates made so far. They come in whole chunks."""
        return self._pipeline.updates

    @property
    def policy(self) -> Policy:
        """The policy as it is now."""
        return Policy(self._pipeline.actor, self._acting_rng)

    def learn(self, steps: int) -> Self:
        """Collect `steps` more transitions, and learn from them."""
        steps = count(0).check("steps", steps)
        self._require_open()
        if steps > 0:
            learn(self._trainer, steps, self._recorder)
        return self

    def evaluate(self, episodes: int = 10) -> Evaluation:
        """Run the deterministic policy from fixed seeds.

        An agent with a lone env instance borrows it, and its open episode ends as truncated.
        """
        self._require_open()
        if self._envs.shared:
            self._collector.abandon_episode()
        return evaluate(self._pipeline.actor, self._envs.evaluation, episodes)

    def q_values(self, observation: ArrayLike, action: ArrayLike) -> np.float64 | HostArray:
        """The critics' mean soft Q-value in the env's reward units, for one pair or a batch."""
        interface = self._envs.interface
        observations, shape = as_rows(observation, interface.observation_shape, "The observation")
        actions, action_shape = as_rows(action, interface.action.shape, "The action")
        if shape != action_shape:
            raise SoftacError(
                f"The observations have batch shape {shape}, but the actions {action_shape}. "
                "Pass one action for each observation."
            )
        values = self._pipeline.q_values(observations, interface.action.encode(actions))
        return values if shape else np.float64(values[0])

    def close(self) -> None:
        """Close the envs that softac built. The policy stays usable."""
        self._closed = True
        self._envs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_open(self) -> None:
        if self._closed:
            raise SoftacError("This agent is closed, and so are its envs. Make a new one.")


def _resolve(config: Config, time_limit: int | None) -> Config:
    """Settle what `auto` means for this machine and env, so that the saved config says it."""
    if config.precision == "auto":
        config = replace(config, precision=best_precision())
    if config.warmup_steps == "auto" and time_limit is not None:
        config = replace(config, warmup_steps=warmup_for(time_limit))
    return config

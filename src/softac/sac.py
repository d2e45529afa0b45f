"""The object that users hold. It wires the parts together, and holds no maths."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np

from softac.core.config import Config
from softac.core.errors import SoftacError
from softac.core.kinds import FUNCTION, count
from softac.core.presets import PRESETS, changed_settings, make_config, sized
from softac.core.types import HostArray
from softac.deploy.policy import Policy
from softac.envs.datasets import as_transitions
from softac.envs.sources import EnvSource, Spaces
from softac.runs.environments import Environments
from softac.runs.evaluation import Evaluation, evaluate
from softac.runs.fitting import fit_config, refuse_unfit
from softac.runs.loop import Callback, learn
from softac.runs.plant import Plant
from softac.runs.recorder import refuse_unrecorded
from softac.runs.resuming import resume
from softac.runs.rolling import Roller
from softac.runs.run import Run
from softac.runs.stepping import Stepper


class SAC:
    """A Soft Actor-Critic agent.

    Args:
        env: A Gymnasium id, `"path/to/file.py:Name"`, an env, a vector env, a JAX env, or a
            function that makes one. Or `Spaces`, for a plant that calls `act` and `observe`.
        preset: The recipe to start from; `softac presets` lists them.
        seed: On one machine, the same seed gives the same bits.
        run_dir: A new folder for metrics, policies and checkpoints. Without it none are written.
        eval_env: Where to evaluate. By default a second env is built, if `env` allows it.
        demonstrations: As for `add_demonstrations`.
        **settings: Changes to the preset, such as `gamma=0.98`; see `softac train --help`.
    """

    _hold: ExitStack | None = None  # on the folder, while a plant trains

    def __init__(
        self,
        env: EnvSource | Spaces,
        *,
        preset: str = "default",
        seed: int = 0,
        run_dir: str | os.PathLike[str] | None = None,
        eval_env: EnvSource | None = None,
        demonstrations: Any = None,
        **settings: Any,
    ) -> None:
        config = make_config(preset, {"seed": seed, **settings})
        envs = Environments(env, eval_env, config)
        with ExitStack() as on_refusal:
            on_refusal.callback(envs.close)
            refuse_unfit(config, changed_settings(preset, config), envs)
            config = sized(preset, config, settings, envs.interface)
            config, has_folder = fit_config(config, envs), run_dir is not None
            refuse_unrecorded(config, PRESETS[preset], envs, has_folder)
            run = Run(preset, config, envs, has_folder)
            if demonstrations is not None:
                run.replay.add_demonstrations(as_transitions(demonstrations))
            if run_dir is not None:  # last, once nothing else can refuse
                run.record_in(_located(run_dir))
            on_refusal.pop_all()
        self._adopt(run)
        if isinstance(run.driver, Plant):  # now, so that the plant's first step does not wait
            self._hold = run.hold_folder()

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        env: EnvSource | Spaces | None = None,
        *,
        run_dir: str | os.PathLike[str] | None = None,
        eval_env: EnvSource | None = None,
        keep_replay: bool = True,
        **settings: Any,
    ) -> Self:
        """Open a run folder, or what `save` wrote. It runs no stored code.

        Args:
            env: Needed unless the agent was built from a plain, registered id.
            run_dir: Where to record from here on. By default a run goes on in its own folder,
                unless it is changed by another env, by `settings` or by dropping the replay.
            keep_replay: Whether to keep the agent's own steps. Demonstrations always stay.
            **settings: Changes to the saved ones; also your own `trunk`, if it had one.
        """
        agent, folder = cls.__new__(cls), None if run_dir is None else _located(run_dir)
        agent._adopt(resume(_located(path), env, eval_env, folder, keep_replay, settings))
        return agent

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all that is needed to go on, into a new folder or one that is this agent's."""
        self._run.save(_located(path))

    def _adopt(self, run: Run) -> None:
        self._run, self._envs = run, run.envs
        self._trainer, self._pipeline = run.trainer, run.pipeline
        self._closed = False

    @property
    def config(self) -> Config:
        """Every setting, as it is used."""
        return self._run.config

    @property
    def steps(self) -> int:
        """Transitions stored so far."""
        return self._trainer.steps

    @property
    def updates(self) -> int:
        """Critic updates made so far. They come in whole chunks."""
        self._trainer.settle()
        return self._pipeline.updates

    @property
    def policy(self) -> Policy:
        """The policy as it is now."""
        self._trainer.settle()
        return Policy(self._pipeline.policy, self._run.acting_rng)

    def learn(self, steps: int, callback: Callback | Sequence[Callback] = ()) -> Self:
        """Collect `steps` more transitions, and learn from them.

        Each `callback` is given a `Status` after every step, and may call its `stop`.
        """
        return self.learn_until(self._trainer.target + count(0).check("steps", steps), callback)

    def learn_until(
        self, total: int | None = None, callback: Callback | Sequence[Callback] = ()
    ) -> Self:
        """Learn until `steps` is `total`: by default, where an interrupted `learn` was heading."""
        stepper = self._stepper()
        total = self._trainer.planned if total is None else count(0).check("total", total)
        given = callback if isinstance(callback, Sequence) else [callback]
        learn(self._run, stepper, total, [FUNCTION.check("A callback", each) for each in given])
        return self

    def act(self, observation: Any) -> Any:
        """An exploring action, for a plant that owns the loop. Tell `observe` what came of it."""
        return self._plant().act(observation)

    def observe(
        self, next_observation: Any, reward: float, terminated: bool, truncated: bool
    ) -> None:
        """Store the outcome of the last `act`, and learn."""
        plant = self._plant()
        self._hold = self._hold or self._run.hold_folder()
        plant.observe(next_observation, reward, terminated, truncated)
        self._run.after_step()

    def add_demonstrations(self, data: Any) -> Self:
        """Keep recorded transitions, in the env's units, and mix them into every batch.

        `data` is a Minari dataset or a local one's id, or else a mapping or an .npz file of equally
        long arrays: observations, actions, rewards, next_observations, terminations, truncations.
        """
        self._run.replay.add_demonstrations(as_transitions(data))
        return self

    def evaluate(self, episodes: int = 10) -> Evaluation:
        """Run the deterministic policy from fixed seeds.

        An agent with a lone env instance borrows it, and its open episode ends as truncated.
        """
        self._require_open()
        if isinstance(self._run.driver, Stepper) and self._envs.shared:
            self._run.driver.abandon_episodes()
        self._trainer.settle()
        return evaluate(self._pipeline.policy, self._envs.evaluation, episodes)

    def q_values(self, observation: Any, action: Any) -> np.float64 | HostArray:
        """The critics' mean soft Q-value in the env's reward units, for one pair or a batch."""
        space, actions = self._envs.interface.observations, self._envs.interface.actions
        if space.history > 1:
            raise SoftacError("With history, a Q-value is not a function of one observation.")
        shape = space.leaves[0].batch_shape(observation, "The observation")
        action_shape = actions.leaves[0].batch_shape(action, "The action")
        if shape != action_shape:
            raise SoftacError(
                f"The observations have batch shape {shape}, but the actions {action_shape}. "
                "Pass one action for each observation."
            )
        recent = space.read(observation, shape, "The observation").map(lambda rows: rows[:, None])
        self._trainer.settle()
        values = self._pipeline.q_values(recent, actions.read(action, shape, "The action"))
        return values if shape else np.float64(values[0])

    def close(self) -> None:
        """Close the envs that softac built; on a plant, save the run. The policy stays usable."""
        hold, self._hold, self._closed = self._hold, None, True
        self._run.leave_envs()
        if hold is not None:
            with hold:
                self._pipeline.wait()
                self._run.recorder.at_end(new_steps=0)
                self._run.checkpoint()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _final_evaluation(self) -> Evaluation:
        """For the commands. A `learn` with a run folder has usually just made it."""
        return self._run.recorder.current_evaluation or self.evaluate(self.config.eval_episodes)

    def _plant(self) -> Plant:
        self._require_open()
        if not isinstance(self._run.driver, Plant):
            raise SoftacError(
                "act and observe are for an agent made from softac.Spaces. This one steps its own "
                "env: train it with learn, and ask agent.policy.act for actions."
            )
        return self._run.driver

    def _stepper(self) -> Stepper | Roller:
        self._require_open()
        if isinstance(self._run.driver, Plant):
            raise SoftacError("An agent made from Spaces has no env to step. Use act and observe.")
        return self._run.driver

    def _require_open(self) -> None:
        if self._closed:
            raise SoftacError("This agent is closed, and so are its envs. Make a new one.")


def _located(path: str | os.PathLike[str]) -> Path:
    """In full, so that a run stays put if the program changes directory."""
    return Path(path).expanduser().resolve()

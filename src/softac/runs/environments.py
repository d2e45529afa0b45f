"""An agent's envs: the one that it trains in, and the one that it is evaluated in."""

from functools import cached_property

from softac.core.config import Config
from softac.envs.checked import CheckedEnv
from softac.envs.sources import EnvSource
from softac.envs.spaces import describe, require_fit


class Environments:
    def __init__(self, source: EnvSource, eval_source: EnvSource | None, config: Config) -> None:
        self.name = source if isinstance(source, str) else None
        self.training = CheckedEnv(source)
        self._eval_source = source if eval_source is None else eval_source
        self._open = [self.training]
        try:
            self.interface = describe(self.training.env, config.action_bounds)
            if eval_source is not None:
                _ = self.evaluation  # a bad one is refused now, not after the training
        except BaseException:
            self.close()
            raise

    @cached_property
    def evaluation(self) -> CheckedEnv:
        """Built on first use. An env is never cloned: copies silently lose attributes."""
        env = CheckedEnv(self._eval_source)
        if env.env.unwrapped is not self.training.env.unwrapped:
            self._open.append(env)
        require_fit(env.env, self.interface)
        return env

    @property
    def shared(self) -> bool:
        """Whether evaluating would borrow the training env, as with a lone instance."""
        return self.evaluation.env.unwrapped is self.training.env.unwrapped

    def close(self) -> None:
        while self._open:
            self._open.pop().close()

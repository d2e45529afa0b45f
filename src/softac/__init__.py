"""Soft Actor-Critic: faithful to the papers, and fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from softac import tabular
    from softac.core.errors import SoftacError
    from softac.core.layers import Layers
    from softac.deploy.policy import Policy, load_policy
    from softac.envs.pure.env import JaxEnv
    from softac.envs.sources import Spaces
    from softac.experiments.plots import plot
    from softac.experiments.sweeps import sweep
    from softac.experiments.tuning import tune
    from softac.runs.diagnoses import Diagnosis
    from softac.runs.evaluation import Evaluation
    from softac.runs.loop import Status
    from softac.sac import SAC

__version__ = "0.1.0"
__all__ = [
    "SAC",
    "Diagnosis",
    "Evaluation",
    "JaxEnv",
    "Layers",
    "Policy",
    "SoftacError",
    "Spaces",
    "Status",
    "load_policy",
    "plot",
    "sweep",
    "tabular",
    "tune",
]

# Imported on first use, so that a program which only acts never loads JAX or Gymnasium.
_HOMES = {
    "SAC": "softac.sac",
    "Diagnosis": "softac.runs.diagnoses",
    "Evaluation": "softac.runs.evaluation",
    "JaxEnv": "softac.envs.pure.env",
    "Layers": "softac.core.layers",
    "Policy": "softac.deploy.policy",
    "SoftacError": "softac.core.errors",
    "Spaces": "softac.envs.sources",
    "Status": "softac.runs.loop",
    "load_policy": "softac.deploy.policy",
    "plot": "softac.experiments.plots",
    "sweep": "softac.experiments.sweeps",
    "tune": "softac.experiments.tuning",
}


def __getattr__(name: str) -> Any:
    if name == "tabular":
        return import_module("softac.tabular")
    if name not in _HOMES:
        raise AttributeError(f"module 'softac' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

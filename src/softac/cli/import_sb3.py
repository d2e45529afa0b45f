"""`softac import-sb3`"""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from softac.cli.flags import env_kwargs_flag
from softac.core.config import Config
from softac.core.errors import SoftacError
from softac.core.leaves import Leaf
from softac.deploy.actor import EnvName
from softac.deploy.policy_file import write_actor
from softac.deploy.sb3.importing import Target, import_actor
from softac.deploy.sb3.model import read_model


def _path(text: str) -> Path:
    return Path(text).expanduser()


@click.command("import-sb3")
@click.argument("model", type=_path, metavar="MODEL.zip")
@click.option("--env", required=True, help="The env that it was trained on.")
@env_kwargs_flag(help="Its keyword arguments.")
@click.option("--out", required=True, type=_path, metavar="POLICY", help="The file to write.")
@click.option(
    "--normalizer", type=_path, metavar="FILE", help="What VecNormalize.save wrote, if it was used."
)
@click.option("--no-normalizer", is_flag=True, help="Vouch that it saw raw observations.")
def import_sb3_command(
    model: Path, env: str, env_kwargs: Any, out: Path, normalizer: Path | None, no_normalizer: bool
) -> None:
    """Make a policy file of a Stable-Baselines3 SAC or TQC model."""
    if normalizer and no_normalizer:
        raise SoftacError("--normalizer and --no-normalizer contradict each other. Pass one.")
    if out.resolve() in (path.resolve() for path in (model, normalizer) if path):
        raise SoftacError(f"--out would overwrite {out}, which is being imported. Name a new file.")
    actor, warning = import_actor(
        read_model(model), _target(env, env_kwargs), normalizer, vouched_raw=no_normalizer
    )
    write_actor(out, actor)
    if warning:
        click.echo(f"Warning: {warning}", err=True)
    click.echo(f"Policy: {out}")


def _target(env: str, kwargs: dict[str, Any] | None) -> Target:
    # Imported here to keep Gymnasium out of `softac --help`.
    from softac.envs.building import make_fleet
    from softac.envs.spaces import describe

    with closing(make_fleet(env, kwargs)) as fleet:
        spaces = fleet.spaces
    interface = describe(spaces, Config(conv_layers=None))
    leaves = interface.observations.leaves
    observed = [_with_bounds(leaf, spaces.observation_space) for leaf in leaves]
    return Target(EnvName(env, kwargs), interface, observed)


def _with_bounds(leaf: Leaf, space: Any) -> Leaf:
    if leaf.kind == "options":
        return leaf
    for key in leaf.keys:
        space = space[key]
    bounds = getattr(space, "low", 0), getattr(space, "high", 1)  # a MultiBinary has neither
    low, high = (np.broadcast_to(b, leaf.shape).astype(float).ravel().tolist() for b in bounds)
    return replace(leaf, low=tuple(low), high=tuple(high))

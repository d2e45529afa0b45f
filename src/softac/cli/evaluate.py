"""`softac eval`"""

import json
import sys
from contextlib import ExitStack, closing, redirect_stdout
from pathlib import Path
from typing import Any

import click

import softac
from softac.cli.flags import best_flag, env_kwargs_flag, literal, trunk_flag
from softac.core.errors import SoftacError
from softac.core.trunks import Trunk


@click.command("eval")
@click.argument("dir_or_policy")
@click.option("--env", help="Where to evaluate.  [the id that it was trained on]")
@env_kwargs_flag(help="Its keyword arguments.  [as in training]")
@click.option("--episodes", type=literal, metavar="N", default="10", help="Episodes to run.  [10]")
@best_flag
@trunk_flag
@click.option("--json", "as_json", is_flag=True, help="Print mean, std and returns as JSON.")
@click.option("--video", metavar="FILE", help="Film the episodes as .mp4 or .gif. Needs no screen.")
@click.option("--render", is_flag=True, help="Show the episodes in a window.")
def evaluate_command(
    dir_or_policy: str,
    env: str | None,
    env_kwargs: dict[str, Any] | None,
    episodes: Any,
    best: bool,
    trunk: Trunk | None,
    as_json: bool,
    video: str | None,
    render: bool,
) -> None:
    """Evaluate a run folder's policy, or a policy file."""
    # Imported here to keep Gymnasium out of `softac --help`.
    from gymnasium.error import DependencyNotInstalled

    from softac.envs.building import make_evaluation_fleet
    from softac.envs.checked import CheckedEnvs
    from softac.envs.matching import require_fit
    from softac.envs.sources import safe_to_build
    from softac.runs.evaluation import evaluate
    from softac.runs.rendering import filming, make_rendering_fleet
    from softac.runs.video import open_video

    if video is not None and render:
        raise SoftacError("An env draws either frames or a window. Choose --video or --render.")
    actor = softac.load_policy(dir_or_policy, best=best, trunk=trunk).actor
    name = env or safe_to_build(actor.env.name, "--env")
    kwargs = actor.env.kwargs if env_kwargs is None and name == actor.env.name else env_kwargs
    # An env that prints must not spoil the JSON.
    with redirect_stdout(sys.stderr), ExitStack() as stack:
        film = None if video is None else stack.enter_context(open_video(Path(video).expanduser()))
        mode = "rgb_array" if film else "human" if render else None
        fleet = (
            make_rendering_fleet(name, kwargs, mode)
            if mode
            else make_evaluation_fleet(name, kwargs)
        )
        stack.enter_context(closing(fleet))
        require_fit(fleet.spaces, actor.interface)
        watch = filming(fleet, film) if film else None
        try:
            result = evaluate(actor, CheckedEnvs(fleet, actor.interface), episodes, watch)
        except DependencyNotInstalled as error:  # Gymnasium's message names the package
            raise SoftacError(f"The env cannot draw itself: {error}") from error
    summary = {"mean": result.mean, "std": result.std, "returns": result.returns}
    if result.success_rate is not None:
        summary["success_rate"] = result.success_rate
    click.echo(json.dumps(summary) if as_json else f"Evaluation: {result}")

"""`softac train`"""

import re
import secrets
import time
from pathlib import Path
from typing import Any

import click

import softac
from softac.cli.flags import given_settings, literal, setting_flags
from softac.core.kinds import count

COMMAND_DEFAULTS: dict[str, Any] = {"progress": True}
_INTERRUPTED = 130


@click.command("train")
@click.argument("env")
@click.option("--steps", type=literal, metavar="N", default="100000", help="Env steps.  [100000]")
@click.option("--preset", default="default", help="One of `softac presets`.  [default]")
@click.option(
    "--run-dir", type=click.Path(path_type=Path), help="A folder for the run.  [a new one in runs/]"
)
@click.option("--demonstrations", metavar="DATA", help="An .npz file, or a local Minari id.")
@click.pass_context
def train_command(
    context: click.Context,
    /,
    env: str,
    steps: Any,
    preset: str,
    run_dir: Path | None,
    demonstrations: str | None,
    **_: Any,
) -> None:
    """Train a policy on ENV.

    ENV is a Gymnasium id, module:Id-v0, or path/to/file.py:ClassOrFunction. Brackets give the
    default preset's values.
    """
    steps = count(1).check("--steps", steps)
    settings = COMMAND_DEFAULTS | given_settings(context)
    run_dir = run_dir or _new_run_dir(env)
    with softac.SAC(env, preset=preset, run_dir=run_dir, **settings) as agent:
        if demonstrations:
            agent.add_demonstrations(demonstrations)
        train_until(agent, steps, run_dir)


train_command.params += setting_flags(**COMMAND_DEFAULTS)


def train_until(agent: "softac.SAC", total: int | None, run_dir: Path) -> None:
    try:
        agent.learn_until(total)
        click.echo(f"Evaluation: {agent.evaluate(agent.config.eval_episodes)}")
    except (KeyboardInterrupt, SystemExit) as stop:
        saved = (
            "Go on with `softac resume`."
            if agent.config.checkpoint_seconds
            else "The latest policy is saved."
        )
        news = getattr(stop, "__notes__", [saved])[-1]
        click.echo(f"Interrupted at step {agent.steps}. {news}", err=True)
        raise SystemExit(getattr(stop, "code", _INTERRUPTED)) from None
    finally:
        click.echo(f"Run: {run_dir}")


def _new_run_dir(env: str) -> Path:
    name = re.sub(r"[^A-Za-z0-9-]+", "_", env.rpartition(":")[2])[:60]
    return Path("runs", f"{name}_{time.strftime('%Y%m%d-%H%M%S')}_{secrets.token_hex(2)}")

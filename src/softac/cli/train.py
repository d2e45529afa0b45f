"""`softac train`"""

import secrets
import shlex
import time
from pathlib import Path
from typing import Any

import click

import softac
from softac.cli.flags import training_flags, typed_values
from softac.core.config_file import over_file, with_functions
from softac.experiments.jobs import Job
from softac.experiments.names import default_folder

COMMAND_DEFAULTS: dict[str, Any] = {"progress": True}
INTERRUPTED = 130


@click.command("train")
@click.option(
    "--run-dir", type=click.Path(path_type=Path), help="A folder for the run.  [a new one in runs/]"
)
@click.pass_context
def train_command(
    context: click.Context,
    /,
    config: Path | None,
    run_dir: Path | None,
    demonstrations: str | None,
    **_: Any,
) -> None:
    """Train a policy on ENV.

    ENV is a Gymnasium id, module:Id-v0, or path/to/file.py:ClassOrFunction. It may be left to
    --config if it is a plain id. Brackets give the default preset's values.
    """
    job = Job.of(COMMAND_DEFAULTS | over_file(config, typed_values(context)))
    moment = f"{time.strftime('%Y%m%d-%H%M%S')}_{secrets.token_hex(2)}"
    run_dir = run_dir or default_folder(job.env, moment)
    settings = with_functions(job.settings)
    with softac.SAC(
        job.env, preset=job.preset, run_dir=run_dir, demonstrations=demonstrations, **settings
    ) as agent:
        train_until(agent, job.steps, run_dir)


train_command.params += training_flags(**COMMAND_DEFAULTS)


def train_until(agent: softac.SAC, total: int | None, run_dir: Path) -> None:
    try:
        agent.learn_until(total)
        click.echo(f"Evaluation: {agent._final_evaluation()}")
    except (KeyboardInterrupt, SystemExit) as stop:
        saved = (
            f"Go on with `softac resume {shlex.quote(str(run_dir))}`."
            if agent.config.checkpoint_seconds
            else "The latest policy is saved."
        )
        news = getattr(stop, "__notes__", [saved])[-1]
        click.echo(f"Interrupted at step {agent.steps}. {news}", err=True)
        raise SystemExit(getattr(stop, "code", INTERRUPTED)) from None
    finally:
        click.echo(f"Run: {run_dir}")

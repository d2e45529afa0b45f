"""`softac resume`"""

from pathlib import Path
from typing import Any

import click

import softac
from softac.cli.flags import config_flag, literal, setting_flags, typed_values
from softac.cli.train import COMMAND_DEFAULTS, train_until
from softac.core.config_file import FUNCTION_SETTINGS, over_file, with_functions
from softac.core.errors import SoftacError


@click.command("resume")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--steps", type=literal, metavar="N", help="The new total.  [the run's own]")
@click.option("--env", help="Needed unless the run was on a plain id.")
@click.option(
    "--run-dir",
    type=click.Path(path_type=Path),
    help="A new folder, which another env or other settings need.  [DIR]",
)
@click.option("--drop-replay", is_flag=True, help="Keep the networks, but collect steps afresh.")
@click.pass_context
def resume_command(
    context: click.Context,
    /,
    folder: Path,
    config: Path | None,
    run_dir: Path | None,
    drop_replay: bool,
    **_: Any,
) -> None:
    """Go on with the run in DIR. It also takes the settings of `softac train`."""
    settings = COMMAND_DEFAULTS | with_functions(over_file(config, typed_values(context)))
    env, total, preset = (settings.pop(name, None) for name in ("env", "steps", "preset"))
    if preset and preset != (own := _preset_of(folder)):
        raise SoftacError(
            f"In {config}: preset is {preset!r}, but the run in {folder} has {own!r}, and must "
            "keep it. Leave the preset out."
        )
    run_dir = run_dir or folder
    agent = softac.SAC.load(folder, env, run_dir=run_dir, keep_replay=not drop_replay, **settings)
    with agent:
        before = agent.steps
        train_until(agent, total, run_dir)
        if agent.steps == before:
            click.echo(f"It had {before:,} steps already. --steps sets a higher total.", err=True)


resume_command.params += [config_flag(), *setting_flags(hidden=True)]


def _preset_of(folder: Path) -> Any:
    unused = dict.fromkeys(("env", *FUNCTION_SETTINGS))
    return over_file(folder.expanduser() / "config.json", unused).get("preset")

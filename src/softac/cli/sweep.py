"""`softac sweep`"""

from typing import Any

import click

import softac
from softac.cli import experiment_flags as flags


@click.command("sweep", cls=flags.WithSeeds)
@click.option(
    "--grid",
    multiple=True,
    metavar="NAME=A,B",
    help="Values to try, such as gamma=0.98,0.99 or 'actor_layers=(64,64),(256,256)'. Repeatable.",
)
@click.option("--together", is_flag=True, help="Train the seeds in one compiled loop (JAX envs).")
@click.pass_context
def sweep_command(
    context: click.Context, /, grid: tuple[str, ...], together: bool, **_: Any
) -> None:
    """Train on ENV with every seed, at every point of a grid.

    Each run has a core to itself. Run again, the command finishes only what is left.
    """
    texts = flags.assignments("--grid", grid)
    axes = {name: flags.listed_values(name, text) for name, text in texts.items()}
    with flags.resumable():
        sweep = softac.sweep(grid=axes, together=together, **flags.shared_arguments(context))
    click.echo(f"{sweep}\nResults: {sweep.folder / 'results.csv'}")
    flags.exit_on_failures(sweep)


sweep_command.params += flags.experiment_flags("The seeds, such as 0 1 2.  [three from --seed on]")

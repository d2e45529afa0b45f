"""`softac tune`"""

from typing import Any

import click

import softac
from softac.cli import experiment_flags as flags
from softac.cli.flags import literal
from softac.experiments.search import USUAL_SEARCH, is_range


@click.command("tune", cls=flags.WithSeeds)
@click.option("--trials", required=True, type=literal, metavar="N", help="Trials in all.")
@click.option(
    "--search",
    multiple=True,
    metavar="NAME=A,B|NAME=LOW..HIGH",
    help=f"Replaces the search space. Repeatable.  [{', '.join(USUAL_SEARCH)}, unless given]",
)
@click.option(
    "--fresh-seeds", type=literal, metavar="N", default="5", help="Seeds to confirm on.  [5]"
)
@click.pass_context
def tune_command(
    context: click.Context, /, trials: Any, search: tuple[str, ...], fresh_seeds: Any, **_: Any
) -> None:
    """Search for better settings on ENV, and write them as a config file.

    The winner is compared with the untuned settings on fresh seeds. Run again, the command goes
    on with the same study.
    """
    space = {
        name: text if is_range(text) else flags.listed_values(name, text)
        for name, text in flags.assignments("--search", search).items()
    }
    arguments = flags.shared_arguments(context)
    with flags.resumable():
        tuning = softac.tune(
            trials=trials, search=space or None, fresh_seeds=fresh_seeds, **arguments
        )
    click.echo(f"{tuning}\nConfig: {tuning.config}")
    flags.exit_on_failures(tuning.confirmation)


tune_command.params += flags.experiment_flags("Each trial's seeds.  [two from --seed on]")

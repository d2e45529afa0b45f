"""`softac presets`"""

import click

from softac.cli.flags import as_typed
from softac.core.config import SETTINGS
from softac.core.presets import PRESETS, SUMMARIES, make_config


@click.command("presets")
@click.argument("name", required=False)
def presets_command(name: str | None) -> None:
    """List the presets, or print every setting of the one called NAME."""
    if name is None:
        for preset, summary in SUMMARIES.items():
            click.echo(f"{preset:14}{summary}")
        return
    config, classic = make_config(name, {}), PRESETS["classic"]
    click.echo(f"{name}: {SUMMARIES[name]}\n")
    for setting in SETTINGS:
        value, usual = as_typed(getattr(config, setting)), as_typed(getattr(classic, setting))
        click.echo(
            f"{setting:24}{value}"
            if value == usual
            else f"{setting:24}{value:20}(classic: {usual})"
        )

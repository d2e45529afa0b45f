"""`softac plot`"""

import click

from softac.experiments.plots import X_AXES, plot


@click.command("plot")
@click.argument("dirs", metavar="DIR...", nargs=-1, required=True)
@click.option("--out", metavar="FILE", default="plot.png", help="A .png, .pdf or .svg.  [plot.png]")
@click.option("--x", metavar="|".join(X_AXES), default="steps", help="The x axis.  [steps]")
@click.option(
    "--y",
    metavar="COLUMN",
    default="episode_return",
    help="A column of metrics.csv, such as eval_return or success_rate.  [episode_return]",
)
def plot_command(dirs: tuple[str, ...], out: str, x: str, y: str) -> None:
    """Plot the learning curves of the runs in or below each DIR.

    Each env gets a panel. Runs that differ only in their seed make one curve, with an interval.
    """
    plot(dirs, out, x=x, y=y)
    click.echo(f"Wrote {out}")

"""`softac export`"""

import click

import softac
from softac.cli.flags import best_flag, trunk_flag
from softac.core.trunks import Trunk


@click.command("export")
@click.argument("dir_or_policy")
@click.argument("out")
@best_flag
@trunk_flag
@click.option("--prefix", metavar="NAME", help="What a C file's names start with.  [softac]")
def export_command(
    dir_or_policy: str, out: str, best: bool, trunk: Trunk | None, prefix: str | None
) -> None:
    """Export a policy as .onnx, .c or .safetensors, by OUT's suffix.

    The export takes raw observations, and gives actions in the env's units.
    """
    softac.load_policy(dir_or_policy, best=best, trunk=trunk).export(out, prefix=prefix)
    click.echo(f"Wrote {out}")

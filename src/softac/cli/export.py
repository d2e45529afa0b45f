"""`softac export`"""

import warnings

import click

import softac
from softac.core.user_code import load_function


@click.command("export")
@click.argument("dir_or_policy")
@click.argument("out")
@click.option("--best", is_flag=True, help="Take the run's best policy, not its latest.")
@click.option("--trunk", metavar="FILE.py:NAME", help="Your own trunk, if it was trained with one.")
@click.option("--prefix", metavar="NAME", help="What a C file's names start with.  [softac]")
def export_command(
    dir_or_policy: str, out: str, best: bool, trunk: str | None, prefix: str | None
) -> None:
    """Export a policy as .onnx, .c or .safetensors, by OUT's suffix.

    The export takes raw observations, and gives actions in the env's units.
    """
    function = load_function(trunk) if trunk else None
    policy = softac.load_policy(dir_or_policy, best=best, trunk=function)
    with warnings.catch_warnings(record=True) as caught:
        policy.export(out, prefix=prefix)
    for warning in caught:
        click.echo(f"Warning: {warning.message}", err=True)
    click.echo(f"Wrote {out}")

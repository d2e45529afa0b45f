"""The entry point."""

import warnings
from typing import Any

import click

from softac import __version__
from softac.cli.evaluate import evaluate_command
from softac.cli.export import export_command
from softac.cli.import_sb3 import import_sb3_command
from softac.cli.plot import plot_command
from softac.cli.presets import presets_command
from softac.cli.resume import resume_command
from softac.cli.sweep import sweep_command
from softac.cli.train import train_command
from softac.cli.tune import tune_command
from softac.core.errors import SoftacError


class Refusal(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except SoftacError as error:
            raise Refusal(str(error)) from error


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    """Without Python's file and line, which mean nothing to somebody who typed a command."""
    click.echo(f"Warning: {message}", err=True)


@click.group(
    cls=Commands,
    commands=[
        train_command,
        resume_command,
        evaluate_command,
        export_command,
        plot_command,
        sweep_command,
        tune_command,
        import_sb3_command,
        presets_command,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__)
def main() -> None:
    """Soft Actor-Critic: train a policy on a Gymnasium env, evaluate it, and export it."""

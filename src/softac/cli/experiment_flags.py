"""The flags that `softac sweep` and `softac tune` share."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from softac.cli.flags import literal, training_flags, typed_values
from softac.cli.train import COMMAND_DEFAULTS, INTERRUPTED
from softac.core.config_file import kind_of
from softac.core.errors import SoftacError
from softac.core.kinds import SWITCH

if TYPE_CHECKING:
    from softac.experiments.sweeps import Sweep

_NUMBERS = re.compile(r"-?\d[\d_.,e+]*")


class WithSeeds(click.Command):
    """Lets one `--seeds` take all the numbers after it, which click cannot."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        for argument in args:
            after_a_seed = spread[-2:-1] == ["--seeds"] or "".join(spread[-1:])[:8] == "--seeds="
            if after_a_seed and _NUMBERS.fullmatch(argument):
                spread.append("--seeds")
            spread.append(argument)
        return super().parse_args(ctx, spread)


def experiment_flags(seeds_help: str) -> list[click.Parameter]:
    return [
        click.Option(["--seeds"], multiple=True, metavar="N...", help=seeds_help),
        click.Option(
            ["--run-dir"],
            type=click.Path(path_type=Path),
            help="A folder for it all.  [one in runs/, named after the arguments]",
        ),
        click.Option(["--ray"], metavar="ADDRESS", help="A Ray cluster to run on."),
        click.Option(
            ["--workers"], type=literal, metavar="N", help="Runs at a time.  [one for each core]"
        ),
        *training_flags(**COMMAND_DEFAULTS),
    ]


def shared_arguments(context: click.Context) -> dict[str, Any]:
    """What `softac.sweep` and `softac.tune` both take."""
    seeds = [literal(part) for text in context.params["seeds"] for part in _split(text)]
    names = ("run_dir", "ray", "workers", "config", "demonstrations")
    passed = {name: context.params[name] for name in names}
    return COMMAND_DEFAULTS | typed_values(context) | passed | {"seeds": seeds or None}


def assignments(flag: str, texts: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        name, _, values = text.partition("=")
        name = name.strip().replace("-", "_")
        if not name or not values.strip():
            raise SoftacError(f"{flag} takes NAME=VALUES, such as gamma=0.98,0.99, not {text!r}.")
        if name in found:
            raise SoftacError(f"{flag} has {name} twice. List its values together.")
        found[name] = values
    return found


def listed_values(name: str, text: str) -> list[Any]:
    words = {"on": True, "off": False} if kind_of(name) is SWITCH else {}
    return [words.get(part, literal(part)) for part in _split(text)]


def _split(text: str) -> list[str]:
    """At the commas that are outside brackets and quotes."""
    parts, depth = [""], 0
    for token in re.findall(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|.""", text, re.DOTALL):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]


@contextmanager
def resumable() -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):  # Ray's news must not spoil the table
            yield
    except KeyboardInterrupt:
        click.echo("Interrupted. The same command finishes what is left.", err=True)
        raise SystemExit(INTERRUPTED) from None


def exit_on_failures(sweep: Sweep) -> None:
    for run in sweep.failures:
        click.echo(f"Failed: {sweep.folder / run['folder']}: {run['error']}", err=True)
    if sweep.failures:
        click.echo("The same command tries these again. Each has an output.log.", err=True)
        raise SystemExit(1)

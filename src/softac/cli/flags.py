"""The flags that commands share. Those for the settings are derived from the config."""

import ast
import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from softac.core.config import SETTINGS
from softac.core.config_file import DEFAULT_STEPS, KINDS
from softac.core.kinds import KEYS, SWITCH
from softac.core.presets import PRESETS
from softac.core.user_code import load_function


def literal(text: str) -> Any:
    """Reads `0.98`, `1e6`, `256,256`, `None` and dicts, as Python or JSON. The config judges."""
    for read in (ast.literal_eval, json.loads):
        with suppress(ValueError, SyntaxError, TypeError):
            return read(text)
    return text


def _keywords(text: str) -> dict[str, Any] | None:
    keywords: dict[str, Any] | None = KINDS["env_kwargs"].check("--env-kwargs", literal(text))
    return keywords


env_kwargs_flag = partial(click.option, "--env-kwargs", type=_keywords, metavar="DICT")
best_flag = click.option("--best", is_flag=True, help="Take the run's best policy, not its latest.")
trunk_flag = click.option(
    "--trunk",
    callback=lambda _context, _flag, name: name and load_function(name),
    metavar="FILE.py:NAME",
    help="Your own trunk, if it was trained with one.",
)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def setting_flags(hidden: bool = False, **command_defaults: Any) -> list[click.Option]:
    """`command_defaults` are the values that the command puts in place of the preset's."""
    flags = []
    for name, setting in SETTINGS.items():
        flag = name.replace("_", "-")
        shown = as_typed(command_defaults.get(name, getattr(PRESETS["default"], name)))
        text = f"{setting.meaning}  [{shown}]"
        if setting.kind is SWITCH:
            flags.append(click.Option([f"--{flag}/--no-{flag}"], help=text, hidden=hidden))
        elif setting.kind is KEYS:
            flags.append(
                click.Option(
                    [f"--{flag}"], type=_names, metavar="KEY,KEY", help=text, hidden=hidden
                )
            )
        else:
            metavar = "|".join(setting.kind.words) or "VALUE"
            flags.append(
                click.Option([f"--{flag}"], type=literal, metavar=metavar, help=text, hidden=hidden)
            )
    return flags


def config_flag() -> click.Option:
    return click.Option(
        ["--config"],
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Settings in TOML, or a run's config.json. Flags override it.",
    )


def training_flags(**command_defaults: Any) -> list[click.Parameter]:
    """All that describes a run."""
    return [
        click.Argument(["env"], required=False),
        click.Option(["--steps"], type=literal, metavar="N", help=f"Env steps.  [{DEFAULT_STEPS}]"),
        click.Option(["--preset"], help="One of `softac presets`.  [default]"),
        config_flag(),
        click.Option(
            ["--demonstrations"], metavar="DATA", help="An .npz file, or a local Minari id."
        ),
        *setting_flags(**command_defaults),
    ]


def typed_values(context: click.Context) -> dict[str, Any]:
    """The env, preset, steps and settings that the user typed."""
    typed = click.core.ParameterSource.COMMANDLINE
    values = {
        name: context.params[name] for name in KINDS if context.get_parameter_source(name) is typed
    }
    if "steps" in values:
        values["steps"] = KINDS["steps"].check("--steps", values["steps"])
    return values


def as_typed(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple):
        return ",".join(str(item).replace(" ", "") for item in value) or "none"
    return str(value)

"""A flag for every setting, derived from the config."""

import ast
from typing import Any

import click

from softac.core.config import SETTINGS
from softac.core.kinds import SWITCH
from softac.core.presets import PRESETS


def literal(text: str) -> Any:
    """Reads `0.98`, `1e6`, `256,256` and `None` as Python would. The config judges the value."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text


def setting_flags(**command_defaults: Any) -> list[click.Option]:
    """`command_defaults` are the values that the command puts in place of the preset's."""
    flags = []
    for name, setting in SETTINGS.items():
        flag = name.replace("_", "-")
        values = {
            preset: _as_typed(command_defaults.get(name, getattr(config, name)))
            for preset, config in PRESETS.items()
        }
        differ = len(set(values.values())) > 1
        shown = "; ".join(map(": ".join, values.items())) if differ else values["default"]
        text = f"{setting.meaning}  [{shown}]"
        if setting.kind is SWITCH:
            flags.append(click.Option([f"--{flag}/--no-{flag}"], help=text))
        else:
            flags.append(click.Option([f"--{flag}"], type=literal, metavar="VALUE", help=text))
    return flags


def given_settings(context: click.Context) -> dict[str, Any]:
    """The settings that the user typed."""
    typed = click.core.ParameterSource.COMMANDLINE
    names = [name for name in SETTINGS if context.get_parameter_source(name) is typed]
    return {name: context.params[name] for name in names}


def _as_typed(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)

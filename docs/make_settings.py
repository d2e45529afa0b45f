"""Writes settings.md from the config: `python docs/make_settings.py`."""

import inspect
import re
from pathlib import Path

from softac.cli.flags import as_typed
from softac.core.config import SETTINGS, Config
from softac.core.presets import PRESETS

PAGE = Path(__file__).with_name("settings.md")
OPENING = """\
# Settings

<!-- make_settings.py writes this page. -->

Each is a keyword of `softac.SAC`, a key in a [config file](experiments.md#config-files) and a hyphenated flag. A switch
is `--name` or `--no-name`. `softac presets NAME` prints any preset's values, and `default`
[fits a few of its own](algorithm.md#what-default-adds) to the env's actions.
"""  # noqa: E501
HEADER = "| Setting | `default` | `classic` | Meaning | Takes |\n" + "|---" * 5 + "|"


def row(name):
    values = (as_typed(getattr(PRESETS[preset], name)) for preset in ("default", "classic"))
    kind, meaning = SETTINGS[name]
    takes = kind.expects.replace("' or '", "', '")
    return f"| `{name}` | {' | '.join(values)} | {meaning} | {takes} |"


def page():
    """The comments among the config's fields are the headings."""
    found = re.findall(r"^    (?:# (.+)|(\w+): )", inspect.getsource(Config), re.MULTILINE)
    lines = [f"\n## {heading}\n\n{HEADER}" if heading else row(name) for heading, name in found]
    return OPENING + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")

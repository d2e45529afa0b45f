"""The manual is true: its examples run, its links lead somewhere, and its settings are current."""

import re
import runpy
import shlex
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest
from using import invoke

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|//) (\w+\.\w+)\n")
STEPS = re.compile(r"(--steps |steps ?= ?|learn\(|_ in range\()([\d_e]+)")
MOST_STEPS = 200  # one episode of Pendulum
LEFT_OUT = ["pip install", "benchmarks/", "--ray", "tensorboard --logdir"]
LEFT_OUT += [] if find_spec("mujoco_playground") else ["playground/"]
SB3_FILES = {"logs/stats.pkl": "statistics/normalised.pkl"}
SB3_FILES |= {name: name for name in ("sac.zip", "normalised.zip", "plants.py")}


def examples(page):
    """Each block's language and text. A command that is left out is no example."""
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if language == "sh":
            for line in text.replace("\\\n", "").splitlines():
                command = line.partition(" #")[0]
                if not any(words in command for words in LEFT_OUT):
                    yield language, command
        elif language != "text":
            yield language, text


def shortened(text):
    text = STEPS.sub(lambda found: f"{found[1]}{min(int(float(found[2])), MOST_STEPS)}", text)
    return re.sub(r"(trials[ =])\d+", r"\g<1>1", text)


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.stem)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    Path("logs").mkdir()
    for name, stored in SB3_FILES.items():
        shutil.copy(ROOT / "tests/stored/sb3" / stored, name)

    variables = {}
    for language, written in examples(page):
        text = shortened(written)
        if file := FILE_NAME.match(text):
            Path(file[1]).write_text(text, "utf-8")
        if language == "python":
            exec(compile(text, page.name, "exec"), variables)
        elif text.startswith("softac "):
            result = invoke(*shlex.split(text)[1:])
            assert result.exit_code == 0, f"{text}\n{result.output}"
        elif not file:
            assert language == "sh"
            subprocess.run(text, shell=True, check=True)


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for link in re.findall(r"\]\(([^)]+)\)", BLOCK.sub("", page.read_text("utf-8"))):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {link}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {link}"
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_settings_page_is_current():
    maker = runpy.run_path(ROOT / "docs/make_settings.py")
    assert maker["PAGE"].read_text("utf-8") == maker["page"](), "Run docs/make_settings.py."

"""Fills in the docs' tables of returns, and draws their plots, from the stored curves."""

import re
from pathlib import Path
from statistics import fmean

import published
from figures import draw_long_runs, draw_reward_scales
from studies import ABLATED_STEPS, ABLATIONS, STUDIES, read_results, seeds_of

DOCS = Path(__file__).parents[1] / "docs"
MISSING = "no result yet"


def table(*rows):
    header, *lines = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([header, "|---" * len(rows[0]) + "|", *lines])


def runs_by_entry(study):
    results = read_results(study)
    for entry in STUDIES[study]:
        yield entry, [result for result in results if result[:2] == entry[:2]]


def returns_at(steps, runs):
    return [score for run in runs for at, _, score in run.curve if at == steps]


def spelled(returns):
    """The mean, and each seed's."""
    if len(returns) < 2:
        return f"{returns[0]:,}" if returns else MISSING
    return f"{fmean(returns):,.0f} ({'; '.join(f'{each:,}' for each in returns)})"


def published_sac(task, steps):
    return published.SAC[task][published.STEPS.index(steps)]


def classic_table():
    rows = [["Task", "`classic` at 1M", "Published SAC", "Against its spread"]]
    for entry, runs in runs_by_entry("classic"):
        returns = returns_at(entry.steps, runs)
        mean, spread = published_sac(entry.task, entry.steps), published.SAC_SPREAD[entry.task]
        gap = (fmean(returns) - mean) / spread if returns else None
        verdict = "" if gap is None else "above" if gap > 1 else "within" if gap >= -1 else "below"
        rows.append([entry.task, spelled(returns), f"{mean:,} ± {spread:,}", verdict])
    return table(*rows)


def default_table():
    shares = {100_000: [], 300_000: [], 1_000_000: []}
    rows = [["Task", "At 100k", "At 300k", "At 1M"]]
    for entry, runs in runs_by_entry("default"):
        rows.append([entry.task, *(spelled(returns_at(steps, runs)) for steps in shares)])
        for steps in shares if runs else ():
            mean = fmean(returns_at(steps, runs))
            shares[steps].append(mean / published_sac(entry.task, entry.steps))
    if all(len(each) == len(published.TASKS) for each in shares.values()):
        means = (f"{fmean(each):.2f}" for each in shares.values())
        rows.append(["Mean share of published SAC's at 1M", *means])
    return table(*rows)


def early_table():
    rows = [["Preset", "At 300k", "Published SAC"]]
    for entry, runs in runs_by_entry("early"):
        theirs = f"{published_sac(entry.task, entry.steps):,}"
        rows.append([f"`{entry.label}`", spelled(returns_at(entry.steps, runs)), theirs])
    return table(*rows)


def later_table():
    rows = [["Preset", "At 50k", "Steps", "At the end", "Published at 50k", "At 100k", "Of"]]
    for entry, runs in runs_by_entry("later"):
        name, *figures = published.WALKER.get(entry.label, ("", None, None))
        theirs = ("" if each is None else f"{each:,}" for each in figures)
        early = spelled(returns_at(50_000, runs)) if runs and entry.steps >= 50_000 else ""
        last = spelled(returns_at(entry.steps, runs))
        rows.append([f"`{entry.label}`", early, f"{entry.steps:,}", last, *theirs, name])
    return table(*rows)


def ablation_table():
    averages = {
        entry[:2]: [round(fmean(score for *_, score in run.curve)) for run in runs]
        for entry, runs in runs_by_entry("ablation")
    }
    rows = [["Without", *ABLATED_STEPS]]
    rows += [[part, *(spelled(averages[part, t]) for t in ABLATED_STEPS)] for part in ABLATIONS]
    return table(*rows)


def reward_scale_plot():
    if not (results := read_results("reward_scale")):
        return f"This is {MISSING}."
    draw_reward_scales(results, DOCS / "reward_scale.png")
    return "![Return against steps, for each scale and kind of temperature](reward_scale.png)"


def long_runs_plot():
    by_preset = {study: read_results(study) for study in ("default", "classic")}
    draw_long_runs(by_preset, DOCS / "results.png")
    return "![Return against steps on the five tasks](results.png)"


def provenance():
    rows = [["Study", "Runs made", "Commits", "Processor"]]
    for study, entries in STUDIES.items():
        results = read_results(study)
        commits, processors = (", ".join(sorted({each[at] for each in results})) for at in (3, 4))
        made = f"{len(results)} of {len(entries) * len(seeds_of(study))}"
        rows.append([f"`{study}`", made, commits, processors])
    return table(*rows)


PARTS = [provenance, long_runs_plot, classic_table, default_table, early_table, later_table]
PARTS += [ablation_table, reward_scale_plot]


def write_pages():
    """Each part stands between a comment with its name, and `<!-- end -->`."""
    parts = {part.__name__: part for part in PARTS}
    marked = re.compile(r"<!-- (\w+) -->.*?<!-- end -->", re.DOTALL)

    def filled(found):
        return f"<!-- {found[1]} -->\n\n{parts[found[1]]()}\n\n<!-- end -->"

    for page in (DOCS / "results.md", DOCS / "performance.md"):
        page.write_text(marked.sub(filled, page.read_text("utf-8")), "utf-8")

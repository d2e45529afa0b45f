"""From a checkpoint back to a run: the same one, or a changed one that starts where it stood."""

import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from softac.core.config import INCIDENTAL, SETTINGS, Config
from softac.core.conflicts import refuse_conflicts, refuse_idle
from softac.core.errors import SoftacError
from softac.core.interface import Interface
from softac.core.presets import require_known
from softac.core.trunks import TRUNKS
from softac.envs.sources import EnvSource, Spaces, is_instance, safe_to_build
from softac.runs.checkpoint import Checkpoint
from softac.runs.environments import Environments
from softac.runs.fitting import fit_config, refuse_unfit
from softac.runs.folder import RunFolder, require_unedited
from softac.runs.hardware import device_exists
from softac.runs.run import Run

# What the saved weights mean depends on these.
FIXED = (
    *("actor_layers", "critic_layers", "actor_norm", "critic_norm", "num_critics", "bootstrap"),
    *("components", "std_form", "log_std_min", "log_std_max", "critic", "quantiles", "bins"),
    *("conv_layers", "image_features", "history", "critic_only", "action_bounds", "action_gain"),
    *("normalize_observations", "normalize_rewards"),
)
SHAPE_THE_REPLAY = ("num_envs", "action_repeat")
FREE = (*INCIDENTAL, "device", "trunk", "warmup_policy")  # functions are given again at each load


def resume(
    path: Path,
    env: EnvSource | Spaces | None,
    eval_env: EnvSource | None,
    run_dir: Path | None,
    keep_replay: bool,
    settings: Mapping[str, Any],
) -> Run:
    checkpoint = Checkpoint(path)
    checkpoint.open()
    with checkpoint.reading():
        record = dict(checkpoint.manifest["config"])
        require_unedited(path, record, ignoring=FREE)
        interface = Interface.from_json(checkpoint.manifest["interface"])
        snapshot = checkpoint.snapshot()
        name, preset = record.pop("env"), record.pop("preset")
        warm = snapshot["trainer"]["warm"] and snapshot["trainer"]["acting"] is not None
        saved = _saved_config(record, settings, warming_up=not warm)

    if _is_another(env, name) or is_instance(env) or isinstance(env, Spaces):
        settings = {"env_kwargs": None, **settings}  # they were for building the old one
    config, changed = _changed_config(saved, settings, keep_replay)
    same_run = keep_replay and not changed and not _is_another(env, name)
    if run_dir == path and not same_run:
        raise SoftacError(
            f"With another env, other settings or no replay, a run goes on in a new folder, so "
            f"that {path} stays as it is. Give another run_dir (--run-dir)."
        )
    in_place = same_run and (
        run_dir == path or (run_dir is None and checkpoint.manifest["is_run_folder"])
    )
    source = safe_to_build(name, "env=..., or --env") if env is None else env
    envs = Environments(source, eval_env, config, interface)
    with ExitStack() as on_refusal:
        on_refusal.callback(envs.close)
        refuse_unfit(config, changed, envs)
        fitted = fit_config(config, envs)
        if keep_replay and fitted.num_envs != saved.num_envs:
            _refuse_replay("num_envs")
        same_run = same_run and fitted.chunk_size == saved.chunk_size
        run = Run(preset, fitted, envs, has_folder=in_place or run_dir is not None)
        with checkpoint.reading():
            _restore(run, checkpoint, snapshot, same_run, keep_replay)
        if same_run:
            run.folders[path] = RunFolder(path, checkpoint)
        if in_place or run_dir is not None:
            run.record_in(run_dir or path, history=run.folders.get(path))
        on_refusal.pop_all()
    return run


def _saved_config(record: dict[str, Any], given: Mapping[str, Any], warming_up: bool) -> Config:
    """Files hold no code, so the user's functions come from what was `given`."""
    own_trunk, trunk = record["trunk"] not in TRUNKS, given.get("trunk", record["trunk"])
    if callable(trunk) != own_trunk or (not own_trunk and trunk != record["trunk"]):
        raise SoftacError(
            f"This run was trained with the trunk {record['trunk']!r}, and must go on with it. "
            "Files hold no code, so pass one of your own again: trunk=..., or --trunk FILE.py:NAME."
        )
    if record["warmup_policy"] and warming_up and "warmup_policy" not in given:
        raise SoftacError(
            f"This run is still warming up with {record['warmup_policy']!r}, and files hold no "
            "code. Pass warmup_policy again."
        )
    saved = Config(**{"compile_loop": False, **record, "trunk": trunk, "warmup_policy": None})
    at_hand = saved.device == "auto" or device_exists(saved.device)
    return saved if at_hand else replace(saved, device="auto")


def _changed_config(
    saved: Config, settings: Mapping[str, Any], keep_replay: bool
) -> tuple[Config, list[str]]:
    require_known(settings)
    config = replace(saved, **settings)
    differing = [name for name in SETTINGS if getattr(config, name) != getattr(saved, name)]
    for name in differing:
        if name in FIXED:
            raise SoftacError(
                f"{name} cannot change from {getattr(saved, name)!r}: it sets the networks' shapes "
                "or what their numbers mean. Start a new run for that."
            )
        if name in SHAPE_THE_REPLAY and keep_replay:
            _refuse_replay(name)
    refuse_conflicts(config)
    refuse_idle(config, differing)
    return config, [name for name in differing if name not in FREE]


def _refuse_replay(name: str) -> None:
    raise SoftacError(
        f"The saved replay does not fit another {name}. To go on without it, set "
        "keep_replay=False (--drop-replay)."
    )


def _is_another(env: object, recorded: str | None) -> bool:
    """Only names can tell. A file may have moved, with the project that it is in."""
    if not isinstance(env, str) or recorded is None:
        return False
    return PurePath(env).name != PurePath(recorded).name


def _restore(
    run: Run, checkpoint: Checkpoint, snapshot: dict[str, Any], same_run: bool, keep_replay: bool
) -> None:
    run.replay.restore(snapshot["replay"], checkpoint.fill, keep_replay, same_run)
    run.pipeline.restore(snapshot["pipeline"], same_run)
    run.trainer.restore(snapshot["trainer"])
    run.trainer.target = snapshot["driver"]["target"]
    run.trainer.planned = snapshot["driver"]["planned"]
    run.collector.restore(snapshot["collector"], same_run)
    run.collector.time_limit = run.envs.time_limit or snapshot["driver"]["time_limit"]
    run.acting_rng.bit_generator.state = snapshot["acting_generator"]
    if not same_run:
        run.trainer.reschedule()
        run.recorder.start_afresh()
        return
    run.recorder.restore(snapshot["recorder"])
    obstacle = run.driver.restore(snapshot["driver"])
    if obstacle:
        warnings.warn(
            f"The resume is approximate: {obstacle}. The open episode ends as truncated, and all "
            "else is as it was saved.",
            stacklevel=4,
        )

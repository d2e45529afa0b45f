"""What a worker does with a job. Only workers import this, and with it JAX."""

import os
import pickle
import shutil
import tempfile
import traceback
import warnings
from pathlib import Path

import gymnasium
import jax

from softac.core.config_file import FUNCTION_SETTINGS, with_functions
from softac.core.errors import SoftacError
from softac.core.files import writing
from softac.experiments.jobs import LOG, Job, Outcome, add_score
from softac.runs.checkpoint import MANIFEST, Checkpoint
from softac.sac import SAC

RUNS_BETWEEN_CLEARINGS = 20  # of compiled code, which JAX would otherwise keep for every run
_runs_made = 0


def carry_out(order: bytes) -> Outcome:
    """Bring the job's folder to its steps. With no folder, only see that the job can start."""
    global _runs_made
    _runs_made += 1
    if _runs_made % RUNS_BETWEEN_CLEARINGS == 0:
        jax.clear_caches()
    try:
        job, spec, folder = pickle.loads(order)
        if spec is not None:
            gymnasium.registry[spec.id] = spec
        if folder is not None:
            with warnings.catch_warnings():  # or only a worker's first run would show each
                return Outcome(_train(job, folder))
        with tempfile.TemporaryDirectory() as scratch:
            _new_agent(job, Path(scratch)).close()
        return Outcome()
    except SoftacError as error:
        return Outcome(error=str(error), refused=True)
    except Exception as error:
        traceback.print_exc()
        return Outcome(error=f"{type(error).__name__}: {error}")


def _train(job: Job, folder: Path) -> float:
    resumes = (Checkpoint(folder).folder / MANIFEST).exists()
    with writing(folder):
        if folder.exists() and not resumes:  # it was cut short before it had anything to keep
            shutil.rmtree(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / LOG).open("ab") as log:
            for descriptor in (1, 2):
                os.dup2(log.fileno(), descriptor)
    with _saved_agent(job, folder) if resumes else _new_agent(job, folder) as agent:
        score = agent.learn_until(job.steps).evaluate(agent.config.eval_episodes).mean
    add_score(folder, job.steps, score)
    return score


def _new_agent(job: Job, folder: Path) -> SAC:
    settings = with_functions(job.settings)
    return SAC(
        job.env, preset=job.preset, run_dir=folder, demonstrations=job.demonstrations, **settings
    )


def _saved_agent(job: Job, folder: Path) -> SAC:
    own_code = {name: job.settings[name] for name in FUNCTION_SETTINGS if name in job.settings}
    return SAC.load(folder, job.env, **with_functions(own_code))

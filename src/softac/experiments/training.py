"""What a worker does with a job. Only workers import this, and with it JAX."""

import os
import pickle
import shutil
import tempfile
import traceback
import warnings
from contextlib import ExitStack
from pathlib import Path

import gymnasium
import jax

from softac.core.config_file import FUNCTION_SETTINGS, with_functions
from softac.core.errors import SoftacError
from softac.core.files import writing
from softac.experiments.jobs import LOG, Job, Outcome, add_score
from softac.runs.checkpoint import MANIFEST, Checkpoint
from softac.runs.loop import learn_together, rollers_of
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
                return Outcome((_train_together if job.together else _train)(job, folder))
        with tempfile.TemporaryDirectory() as scratch, _new_agent(job, Path(scratch)) as agent:
            if job.together:
                rollers_of([agent._run])
            ring = agent._run.replay.ring
            return Outcome(rows=ring.capacity, row_bytes=ring.row_bytes)
    except SoftacError as error:
        return Outcome(error=str(error), refused=True)
    except Exception as error:
        traceback.print_exc()
        return Outcome(error=f"{type(error).__name__}: {error}")


def _train(job: Job, folder: Path) -> float:
    with _agent(job, folder) as agent:
        return _score(agent.learn_until(job.steps), job, folder)


def _train_together(job: Job, folder: Path) -> float:
    """Each run's score goes into its folder. The first one's is returned."""
    # Opened last, so that the output goes to its log.
    jobs = {path: job.changed({"seed": seed}) for seed, path in job.beside} | {folder: job}
    with ExitStack() as stack:
        agents = {path: stack.enter_context(_agent(each, path)) for path, each in jobs.items()}
        learn_together([agent._run for agent in agents.values()], job.steps)
        return [_score(agent, job, path) for path, agent in agents.items()][-1]


def _score(agent: SAC, job: Job, folder: Path) -> float:
    score = agent._final_evaluation().mean
    add_score(folder, job.steps, score)
    return score


def _agent(job: Job, folder: Path) -> SAC:
    resumes = (Checkpoint(folder).folder / MANIFEST).exists()
    with writing(folder):
        if folder.exists() and not resumes:  # it was cut short before it had anything to keep
            shutil.rmtree(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / LOG).open("ab") as log:
            for descriptor in (1, 2):
                os.dup2(log.fileno(), descriptor)
    return _saved_agent(job, folder) if resumes else _new_agent(job, folder)


def _new_agent(job: Job, folder: Path) -> SAC:
    settings = with_functions(job.settings)
    return SAC(
        job.env, preset=job.preset, run_dir=folder, demonstrations=job.demonstrations, **settings
    )


def _saved_agent(job: Job, folder: Path) -> SAC:
    own_code = {name: job.settings[name] for name in FUNCTION_SETTINGS if name in job.settings}
    return SAC.load(folder, job.env, **with_functions(own_code))

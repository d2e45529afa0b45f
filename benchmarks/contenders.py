"""Each library, set up for the same work. Run as a script, this times one of them."""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import gymnasium

from softac.core.presets import PRESETS

WARMUP = 1_000
CORES = os.cpu_count()


def softac_agent(env_id, **settings):
    import softac

    return softac.SAC(env_id, warmup_steps=WARMUP, **settings).learn


def baselines_agent(algorithm, env_id, policy="MlpPolicy", network=None, **settings):
    model = algorithm(
        policy,
        gymnasium.make(env_id),
        learning_starts=WARMUP,
        batch_size=256,
        policy_kwargs={"net_arch": [256, 256], **(network or {})},
        device="cpu",
        seed=0,
        **settings,
    )
    return partial(model.learn, reset_num_timesteps=False)


def sb3_agent(env_id, threads):
    import stable_baselines3
    import torch

    torch.set_num_threads(threads)
    return baselines_agent(stable_baselines3.SAC, env_id)


def sbx_agent(env_id, algorithm="SAC", **settings):
    import sbx

    return baselines_agent(getattr(sbx, algorithm), env_id, **settings)


def rltools_agent(env_id, threads, mkl, width=256):
    os.environ["MKL_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(threads)
    if not mkl:
        os.environ["RL_TOOLS_DISABLE_MKL"] = "1"
    import rltools

    module = rltools.SAC(
        lambda: gymnasium.wrappers.RescaleAction(gymnasium.make(env_id), -1.0, 1.0),
        interface_name=f"{'mkl' if mkl else 'blas'}{width}",
        enable_evaluation=False,
        ACTOR_BATCH_SIZE=256,
        CRITIC_BATCH_SIZE=256,
        ACTOR_HIDDEN_DIM=width,
        CRITIC_HIDDEN_DIM=width,
        N_WARMUP_STEPS=WARMUP,
        STEP_LIMIT=1_000_000,
        OPTIMIZER_ALPHA=3e-4,
    )
    state = module.State(0)

    def learn(steps):
        for _ in range(steps):
            state.step()

    return learn


class Race(NamedTuple):
    """Ratios are to the fastest of `peers`. `others` are timed beside them."""

    others: dict[str, Callable]
    peers: dict[str, Callable]
    stride: int  # steps between looks at the clock: a whole number of everybody's chunks


def against_sbx(preset, ours, theirs, stride):
    agent = partial(softac_agent, preset=preset, **ours)
    both = {
        f"softac {preset}": agent,
        f"softac {preset}, float32": partial(agent, precision="float32"),
    }
    return Race(both, {f"SBX {preset}": partial(sbx_agent, **theirs)}, stride)


CHUNK = PRESETS["classic"].chunk_size
NARROW = {"preset": "classic", "precision": "float32"}
NARROW |= {"actor_layers": (64, 64), "critic_layers": (64, 64)}
RACES = {
    # Two 256x256 critics, a 256x256 actor, batches of 256 and an update a step, `default` aside.
    "classic": Race(
        others={
            "softac classic": partial(softac_agent, preset="classic"),
            "softac classic, float32": partial(softac_agent, preset="classic", precision="float32"),
            "softac default": softac_agent,
            "SBX, updates in chunks": partial(sbx_agent, train_freq=CHUNK, gradient_steps=CHUNK),
        },
        # Which threads and which BLAS serve a peer best depends on the CPU, so each is tried.
        peers={
            "Stable-Baselines3, 1 thread": partial(sb3_agent, threads=1),
            "Stable-Baselines3, all cores": partial(sb3_agent, threads=CORES),
            "SBX": sbx_agent,
            "RLtools, MKL, 1 thread": partial(rltools_agent, threads=1, mkl=True),
            "RLtools, MKL, all cores": partial(rltools_agent, threads=CORES, mkl=True),
            "RLtools, system BLAS, 1 thread": partial(rltools_agent, threads=1, mkl=False),
            "RLtools, system BLAS, all cores": partial(rltools_agent, threads=CORES, mkl=False),
        },
        stride=640,
    ),
    # The same, with 64-wide networks.
    "narrow": Race(
        others={"softac classic, 64 wide, float32": partial(softac_agent, **NARROW)},
        peers={
            f"RLtools, 64 wide, {'MKL' if mkl else 'system BLAS'}, {threads} threads": partial(
                rltools_agent, threads=threads, mkl=mkl, width=64
            )
            for mkl in (True, False)
            for threads in (1, CORES)
        },
        stride=640,
    ),
    # The variants, with the networks that SBX uses or recommends.
    "tqc": against_sbx(
        "tqc", {"num_critics": 2, "critic_layers": (256, 256)}, {"algorithm": "TQC"}, stride=320
    ),
    "droq": against_sbx(
        "droq",
        {},
        {
            "gradient_steps": 20,
            "policy_delay": 20,
            "network": {"dropout_rate": 0.01, "layer_norm": True},
        },
        stride=32,
    ),
    "crossq": against_sbx(
        "crossq",
        {"critic_layers": (1024, 1024)},
        {"algorithm": "CrossQ", "network": {"net_arch": {"pi": [256, 256], "qf": [1024, 1024]}}},
        stride=64,
    ),
    "simba": against_sbx(
        "simba",
        {"critic_layers": (256, 256), "updates_per_step": 1},
        {"policy": "SimbaPolicy", "network": {"net_arch": {"pi": [128], "qf": [256, 256]}}},
        stride=64,
    ),
}


def steps_per_second(learn, stride, seconds):
    learn(WARMUP + stride)  # so that compiling is over before the clock starts
    steps, started = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        learn(stride)
        steps += stride
    return steps / elapsed


if __name__ == "__main__":
    race_name, name, env_id, seconds = sys.argv[1:]
    race = RACES[race_name]
    learn = (race.others | race.peers)[name](env_id)
    print(f"\nsteps per second: {steps_per_second(learn, race.stride, float(seconds))}")

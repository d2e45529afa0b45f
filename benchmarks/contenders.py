"""Each library, set up for the same work. Run as a script, this times one of them.

All but `softac default` train two 256x256 critics and a 256x256 actor, on batches of 256, with
one update of each for every env step.
"""

import os
import sys
import time
from functools import partial

import gymnasium

from softac.core.config import Config

WARMUP = 1_000
STRIDE = 320  # steps between looks at the clock; a whole number of every library's groups
GROUP = Config().chunk_size
CORES = os.cpu_count()


def softac_agent(env_id, **settings):
    import softac

    return softac.SAC(env_id, warmup_steps=WARMUP, **settings).learn


def baselines_agent(library, env_id, group=1):
    model = library.SAC(
        "MlpPolicy",
        gymnasium.make(env_id),
        learning_starts=WARMUP,
        batch_size=256,
        policy_kwargs={"net_arch": [256, 256]},
        train_freq=group,
        gradient_steps=group,
        device="cpu",
        seed=0,
    )
    return partial(model.learn, reset_num_timesteps=False)


def sb3_agent(env_id, threads):
    import stable_baselines3
    import torch

    torch.set_num_threads(threads)
    return baselines_agent(stable_baselines3, env_id)


def sbx_agent(env_id, group):
    import sbx

    return baselines_agent(sbx, env_id, group)


def rltools_agent(env_id, threads, mkl):
    os.environ["MKL_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(threads)
    if not mkl:
        os.environ["RL_TOOLS_DISABLE_MKL"] = "1"
    import rltools

    module = rltools.SAC(
        lambda: gymnasium.wrappers.RescaleAction(gymnasium.make(env_id), -1.0, 1.0),
        interface_name="mkl" if mkl else "blas",
        enable_evaluation=False,
        ACTOR_BATCH_SIZE=256,
        CRITIC_BATCH_SIZE=256,
        ACTOR_HIDDEN_DIM=256,
        CRITIC_HIDDEN_DIM=256,
        N_WARMUP_STEPS=WARMUP,
        STEP_LIMIT=1_000_000,
        OPTIMIZER_ALPHA=3e-4,
    )
    state = module.State(0)

    def learn(steps):
        for _ in range(steps):
            state.step()

    return learn


OURS = {
    "softac classic": partial(softac_agent, preset="classic"),
    "softac classic, float32": partial(softac_agent, preset="classic", precision="float32"),
    "softac default": softac_agent,
}
# Which threads and which BLAS serve a peer best depends on the CPU, so each is tried.
PEERS = {
    "Stable-Baselines3, 1 thread": partial(sb3_agent, threads=1),
    "Stable-Baselines3, all cores": partial(sb3_agent, threads=CORES),
    "SBX": partial(sbx_agent, group=1),
    "RLtools, MKL, 1 thread": partial(rltools_agent, threads=1, mkl=True),
    "RLtools, MKL, all cores": partial(rltools_agent, threads=CORES, mkl=True),
    "RLtools, system BLAS, 1 thread": partial(rltools_agent, threads=1, mkl=False),
    "RLtools, system BLAS, all cores": partial(rltools_agent, threads=CORES, mkl=False),
}
REGROUPED = {f"SBX, updates in groups of {GROUP}": partial(sbx_agent, group=GROUP)}
CONTENDERS = OURS | PEERS | REGROUPED


def steps_per_second(name, env_id, seconds):
    learn = CONTENDERS[name](env_id)
    learn(WARMUP + STRIDE)  # so that compiling is over before the clock starts
    steps, started = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        learn(STRIDE)
        steps += STRIDE
    return steps / elapsed


if __name__ == "__main__":
    name, env_id, seconds = sys.argv[1:]
    print(f"\nsteps per second: {steps_per_second(name, env_id, float(seconds))}")

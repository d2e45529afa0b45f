"""The time to act on one observation, beside Stable-Baselines3, and to start up, beside NumPy."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import stable_baselines3
import torch

import softac

PRESETS = ("default", "classic")
C_FLAGS = (["-O2"], ["-O3", "-march=native"])
C_TIMER = r"""
#include <stdio.h>
#include <time.h>
#define SOFTAC_DECLARATIONS_ONLY
#include "policy.c"

int main(void)
{
    float observation[SOFTAC_OBSERVATION_SIZE], action[SOFTAC_ACTION_SIZE];
    if (!fread(observation, sizeof observation, 1, stdin))
        return 1;
    clock_t start = clock();
    for (int call = 0; call < 2000; call++)
        softac_act(observation, action);
    printf("%g\n", (double)(clock() - start) / CLOCKS_PER_SEC / 2000);
    return 0;
}
"""


def trained(env, preset):
    """Just past the warm-up: until then, a policy has no observation statistics to apply."""
    with softac.SAC(env, preset=preset, warmup_steps=200) as agent:
        return agent.learn(400).policy


def in_turn(measures, rounds):
    """Each one's seconds in every round. They take turns, so a slow spell falls on all alike."""
    seconds = {name: [] for name in measures}
    for _ in range(rounds):
        for name, measure in measures.items():
            seconds[name].append(measure())
    return seconds


def per_call(function, calls):
    function()  # so that caches are warm
    return timeit.timeit(function, number=calls) / calls


def python_seconds(program, folder):
    """Without the interpreter's own start, and with bytecode kept, as pip leaves it."""
    timed = (
        f"import time; start = time.perf_counter(); {program}; print(time.perf_counter() - start)"
    )
    environment = {**os.environ, "PYTHONPYCACHEPREFIX": str(folder), "PYTHONDONTWRITEBYTECODE": ""}
    return float(
        subprocess.check_output([sys.executable, "-c", timed], env=environment, cwd=folder)
    )


def c_measures(name, policy, observation, folder):
    policy.export(folder / "policy.c")
    (folder / "timer.c").write_text(C_TIMER)
    for index, flags in enumerate(C_FLAGS):
        timer = folder / f"{name}{index}"
        command = ["cc", "-std=c99", *flags, "timer.c", "policy.c", "-o", timer, "-lm"]
        subprocess.run(command, cwd=folder, check=True)
        run = partial(subprocess.check_output, timer, input=np.float32(observation).tobytes())
        yield f"`{name}` in C, `{' '.join(flags)}`", lambda run=run: float(run())


def report(seconds, unit, scale, ratio_name=None, ratio=None):
    """The first entry is the one to compare with."""
    print(f"\n| | Best, {unit} | Median, {unit} |" + (f" {ratio_name} |" if ratio else ""))
    print("|---" * (4 if ratio else 3) + "|")
    summaries = {name: (min(each), statistics.median(each)) for name, each in seconds.items()}
    for name, summary in summaries.items():
        cells = [f"{each * scale:.1f}" for each in summary]
        if ratio:
            ratios = map(ratio, summary, next(iter(summaries.values())), strict=True)
            cells.append(", ".join(f"{each:.2f}" for each in ratios))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="HalfCheetah-v5", help="with a Box on each side")
    parser.add_argument("--rounds", type=int, default=200)
    options = parser.parse_args()
    slow_rounds = max(options.rounds // 10, 2)

    env = gymnasium.make(options.env)
    observation, _ = env.reset(seed=0)
    policies = {preset: trained(options.env, preset) for preset in PRESETS}
    torch.set_num_threads(1)
    peer = stable_baselines3.SAC("MlpPolicy", env, buffer_size=1, device="cpu")
    print(
        f"{options.env}; NumPy {np.__version__}, Stable-Baselines3 {stable_baselines3.__version__}"
    )

    predict = partial(peer.predict, observation, deterministic=True)
    calls = {"Stable-Baselines3's `predict`": partial(per_call, predict, 20)}
    for name, policy in policies.items():
        calls[f"`{name}`, `act`"] = partial(per_call, partial(policy.act, observation), 200)
        step = partial(policy.controller().act, observation)
        calls[f"`{name}`, a controller's `act`"] = partial(per_call, step, 100)
    seconds = in_turn(calls, options.rounds)
    report(seconds, "µs", 1e6, "Times faster, by each", lambda ours, theirs: theirs / ours)

    with tempfile.TemporaryDirectory() as temporary:
        folder, in_c = Path(temporary), {}
        for name, policy in policies.items():
            in_c |= c_measures(name, policy, observation, folder)
        report(in_turn(in_c, slow_rounds), "µs", 1e6)

        policies["default"].save(folder / "policy.safetensors")
        load = "import softac; policy = softac.load_policy('policy.safetensors')"
        programs = {
            "Import NumPy": "import numpy",
            "Import softac and load a policy": load,
            "And act once": f"{load}; policy.act({observation.tolist()})",
        }
        starts = {name: partial(python_seconds, text, folder) for name, text in programs.items()}
        in_turn(starts, 1)  # writes the bytecode
        seconds = in_turn(starts, slow_rounds)
        report(seconds, "ms", 1e3, "Times NumPy's, by each", lambda ours, theirs: ours / theirs)


if __name__ == "__main__":
    main()

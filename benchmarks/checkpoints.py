"""What checkpoints cost, and what a kill leaves: `checkpoints.py [memory|periodic|kills]`."""

import multiprocessing
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil

import softac
from softac.runs.run import Run

IDLE = {"warmup_steps": 10**9}  # so that nothing but the replay changes


def memory(folder):
    agent = softac.SAC("Humanoid-v5", **IDLE).learn(1_000)
    ring, rng = agent._run.replay.ring, np.random.default_rng(0)
    seen = ring.rows.observation.map(lambda column: column[:1])
    while ring.steps < 1_000_000:  # a million real steps would take minutes, and weigh the same
        ring.add(0, ring.rows.action[0], rng.random(), False, seen)
    process, saving = psutil.Process(), threading.Thread(target=agent.save, args=[folder])
    before = peak = process.memory_info().rss
    started = time.perf_counter()
    saving.start()
    while saving.is_alive():
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.001)
    took, size = time.perf_counter() - started, sum(column.nbytes for column in ring.rows.columns)
    print(f"A replay of {size / 1e9:.2f} GB is saved in {took:.1f} s,", end=" ")
    print(f"with {(peak - before) / 1e6:.0f} MB more memory ({(peak - before) / size:.1%}).")
    for name, call in {
        "The next save, 1,000 steps on,": lambda: agent.save(folder),
        "Loading": lambda: softac.SAC.load(folder),
    }.items():
        agent.learn(1_000)
        started = time.perf_counter()
        call()
        print(f"{name} takes {time.perf_counter() - started:.2f} s.")


def periodic(folder):
    write, saves = Run._write, []

    def timed(*arguments):
        started = time.perf_counter()
        write(*arguments)
        saves.append(time.perf_counter() - started)

    Run._write = timed
    started = time.perf_counter()
    softac.SAC("Humanoid-v5", run_dir=folder, eval_every=0).learn(50_000)
    share = sum(saves) / (time.perf_counter() - started)
    print(f"{len(saves)} checkpoints of {1e3 * np.mean(saves):.0f} ms are {share:.2%} of training.")


def agent_for_kills():
    return softac.SAC("Pendulum-v1", buffer_size=300, **IDLE)


def save_for_ever(folder, saved):
    agent = softac.SAC.load(folder)
    while True:
        agent.learn(20).save(folder)
        saved.value = agent.steps


def fingerprint(agent):
    return agent.steps, agent._run.replay.ring.rows.observation.numbers.tobytes()


def kills(folder, count=100):
    context, rng = multiprocessing.get_context("forkserver"), np.random.default_rng(0)
    context.set_forkserver_preload(["softac.sac"])
    twin, saved, unfinished = agent_for_kills(), context.Value("q", 0, lock=False), 0
    twin.save(folder)
    for _ in range(count):
        victim = context.Process(target=save_for_ever, args=(folder, saved))
        victim.start()
        while saved.value <= twin.steps and victim.is_alive():
            time.sleep(0.001)
        time.sleep(rng.uniform(0, 0.05))
        assert victim.is_alive()
        victim.kill()
        victim.join()
        loaded = softac.SAC.load(folder)
        assert loaded.steps in (saved.value, saved.value + 20)
        assert fingerprint(loaded) == fingerprint(twin.learn_until(loaded.steps))
        states = list(folder.glob("checkpoint/state-*"))
        unfinished += len(states) > 1 or any(folder.rglob("*.partial"))
    print(f"{count} kills each left a whole checkpoint; {unfinished} left a save half done.")


if __name__ == "__main__":
    for measure in (memory, periodic, kills):
        if measure.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                measure(Path(scratch))

"""A task that is learned in a moment, for sweeps and studies; and the command as a process."""

import os
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import psutil
from gymnasium.spaces import Box

ENV = f"{__file__}:Aim"
CONFIG = """
preset = "classic"
steps = 400
actor_layers = [16]
critic_layers = [16]
num_critics = 1
batch_size = 32
warmup_steps = 20
buffer_size = 1_000
learning_rate = 1e-2
eval_episodes = 30
"""
PATIENCE = 300  # seconds, after which a test gives up on a process


class Aim(gymnasium.Env):
    """Pays for an action near the observation, in episodes of one step.

    At step 90, which no evaluation reaches, it signs `visits`. Visitor number `hang` never leaves.
    """

    observation_space = action_space = Box(-1, 1, (1,))

    def __init__(self, visits=None, hang=None, fault=None):
        self.visits, self.hang, self.fault, self.steps = visits, hang, fault, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.target = self.np_random.uniform(-0.8, 0.8, 1).astype(np.float32)
        return self.target, {}

    def step(self, action):
        self.steps += 1
        if self.fault == "crash":
            os._exit(3)
        if self.fault:
            raise RuntimeError(self.fault)
        if self.visits and self.steps == 90:
            with Path(self.visits).open("a") as file:
                print(os.getpid(), *psutil.Process().cpu_affinity(), file=file)
            if len(visitors(self.visits)) == self.hang:
                time.sleep(2 * PATIENCE)
        return self.target, -float((action - self.target)[0] ** 2), True, False, {}


def visitors(visits):
    """Each one's process id, and then its cores."""
    lines = Path(visits).read_text().split("\n")[:-1] if Path(visits).exists() else []
    return [list(map(int, line.split())) for line in lines]


def write_config(folder, hang=None):
    visits = f"visits = '{folder / 'visits'}'" + (f", hang = {hang}" if hang else "")
    (folder / "aim.toml").write_text(f"{CONFIG}env_kwargs = {{ {visits} }}\n")
    return folder / "aim.toml", folder / "visits"


def command(*arguments, first="pass"):
    """`first` is a statement to run before softac is imported."""
    program = f"{first}; from softac.cli.main import main; main()"
    return [sys.executable, "-c", program, *map(str, arguments)]


def wait_until(condition, process=None):
    for _ in range(10 * PATIENCE):
        if condition():
            return
        assert process is None or process.poll() is None
        time.sleep(0.1)
    raise TimeoutError


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kill_when_hanging(arguments, visits, hang):
    """Kill the driver outright, and see that its worker goes with it."""
    with subprocess.Popen(command(*arguments)) as driver:
        try:
            wait_until(lambda: len(visitors(visits)) >= hang, driver)
        finally:
            driver.kill()
    wait_until(lambda: has_ended(visitors(visits)[hang - 1][0]))


def train_alone(env, run, folder, /, **options):
    """The policy that a run's saved config gives, under `softac train` on one core."""
    core = psutil.Process().cpu_affinity()[0]
    pinned = f"import psutil; psutil.Process().cpu_affinity([{core}])"
    flags = ["--config", run / "config.json", "--steps", "400", "--run-dir", folder]
    subprocess.run(command("train", env, *flags, first=pinned), check=True, **options)
    return (folder / "latest.safetensors").read_bytes()

"""Limits as Linux shows them (its admin guide, cgroup-v2 and cgroup-v1), in a folder of our own."""

import aiming
import psutil
import pure
import pytest
from tiny import flat

import softac
from softac.core import allowance
from softac.experiments.cores import _in_order_of_choice
from softac.experiments.jobs import Job, Outcome
from softac.experiments.memory import MemoryBudget
from softac.experiments.processes import LocalWorkers
from softac.replay.ring import row_bytes

UNLIMITED = 9223372036854771712
# A process's groups, and files that hold it to 50 MB and one and a half cores.
CONFINED = {
    "docker": ("0::/", {"memory.max": 50_000_000, "cpu.max": "150000 100000"}),
    "a job's step": (
        "0::/slurm/job:7/step",
        {
            "slurm/memory.max": 90_000_000,
            "slurm/cpu.max": "75000 50000",
            "slurm/job:7/memory.max": 50_000_000,
            "slurm/job:7/step/memory.max": "max",
            "slurm/job:7/step/cpu.max": "max 100000",
            "slurm/job:8/memory.max": 1,
        },
    ),
    "docker with v1, which mounts the group as the root": (
        "5:memory:/docker/ab\n3:cpu,cpuacct:/docker/ab\n2:cpuset:/other\n0::/",
        {
            "memory/memory.limit_in_bytes": 50_000_000,
            "cpu/cpu.cfs_quota_us": 150_000,
            "cpu/cpu.cfs_period_us": 100_000,
            "cpu/other/cpu.cfs_quota_us": 1_000,
            "cpu/other/cpu.cfs_period_us": 100_000,
        },
    ),
}
FREE = {
    "not Linux": (None, {}),
    "v2": ("0::/user", {"user/memory.max": "max", "user/cpu.max": "max 100000"}),
    "v1": (
        "4:memory:/\n1:cpu:/",
        {
            "memory/memory.limit_in_bytes": UNLIMITED,
            "cpu/cpu.cfs_quota_us": -1,
            "cpu/cpu.cfs_period_us": 100_000,
        },
    ),
}


@pytest.fixture
def confine(tmp_path, monkeypatch):
    monkeypatch.setattr(allowance, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(allowance, "HIERARCHY", tmp_path)

    def write(membership, files):
        for name, content in (files | {"membership": membership} if membership else {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return write


@pytest.mark.parametrize("system", CONFINED)
def test_the_tightest_limit_above_the_process_holds(confine, system):
    confine(*CONFINED[system])
    assert allowance.allowed_bytes() == 50_000_000
    assert [allowance.allowed_cores(visible) for visible in (1, 64)] == [1, 2]


@pytest.mark.parametrize("system", FREE)
def test_without_limits_the_machine_is_allowed(confine, system):
    confine(*FREE[system])
    assert allowance.allowed_bytes() == psutil.virtual_memory().total
    assert allowance.allowed_cores(64) == 64


def test_a_replay_that_a_container_cannot_hold_is_refused(confine):
    confine("0::/", {"memory.max": 500_000_000})
    with pytest.raises(softac.SoftacError, match=r"0\.5 GB.* Lower buffer_size"):
        softac.SAC("Pendulum-v1", buffer_size=20_000_000)


def test_the_default_replay_leaves_half_of_a_containers_memory(confine):
    confine("0::/", {"memory.max": 20_000_000})
    with softac.SAC("Pendulum-v1") as agent:
        assert agent.config.buffer_size * row_bytes(flat(3, 1)) == pytest.approx(1e7, abs=100)


def test_the_default_replay_fits_twice_where_a_compiled_loop_holds_a_copy(confine):
    confine("0::/", {"memory.max": 18_000_000})
    with softac.SAC(pure.walk(), device="cpu", **pure.TINY) as agent:
        rows = agent.config.buffer_size
    assert rows * row_bytes(flat(2, 1)) == pytest.approx(8e6, abs=100)
    with pytest.raises(softac.SoftacError, match="on the device 'cpu'"):
        softac.SAC(pure.walk(), device="cpu", buffer_size=rows + 1, **pure.TINY)


def test_a_sweep_starts_no_more_workers_than_the_quota_can_run(confine, monkeypatch):
    monkeypatch.setattr("softac.experiments.processes.usable_cores", lambda: list(range(64)))
    confine("0::/", {"cpu.max": "300000 100000"})
    assert [LocalWorkers(asked, runs=10).size for asked in (None, 5)] == [3, 5]


def test_containers_that_share_cores_spread_over_the_idle_ones(confine, monkeypatch):
    monkeypatch.setattr(psutil, "cpu_percent", lambda **_: [100, 0, 95, 3, 0])
    confine(*FREE["v2"])
    assert _in_order_of_choice([0, 1, 2, 3]) == [0, 1, 2, 3]
    confine(*CONFINED["docker"])
    assert {_in_order_of_choice([0, 1, 2, 3])[0] for _ in range(100)} == {1, 3}


@pytest.mark.parametrize(("replays", "at_a_time"), [(0.5, 1), (1.9, 1), (2, 2)])
def test_a_sweeps_runs_wait_until_their_replays_fit(
    confine, monkeypatch, tmp_path, recwarn, replays, at_a_time
):
    monkeypatch.setattr("softac.experiments.processes.usable_cores", lambda: [0, 1])
    filled = 400 * row_bytes(flat(1, 1))  # the steps, which are fewer than the rows
    confine("0::/", {"memory.max": int(2 * replays * filled)})
    config, visits = aiming.write_config(tmp_path)
    sweep = softac.sweep(aiming.ENV, config=config, seeds=[0, 1], run_dir=tmp_path / "sweep")
    assert not sweep.failures
    assert len({pid for pid, *_ in aiming.visitors(visits)}) == at_a_time
    assert sum("Fewer runs" in str(warning.message) for warning in recwarn) == 2 - at_a_time


def test_a_refused_job_does_not_hide_the_replays_of_others(confine):
    confine("0::/", {"memory.max": 2_000})
    answers = [Outcome(error="No.", refused=True), Outcome(rows=100, row_bytes=10)]
    budget, job = MemoryBudget(lambda _: answers.pop(0)), Job.of({"env": aiming.ENV})
    with budget.room_for(job):
        assert budget._free == 1_000
    with budget.room_for(job):
        assert budget._free == 0

"""Whatever happens to a save or to its files, what loads is whole."""

import json
import os
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from resumable import digest
from tiny import flat, row, small_agent

import softac
from softac import SoftacError
from softac.replay import segments
from softac.replay.ring import Ring
from softac.runs import checkpoint
from softac.runs.checkpoint import Checkpoint

WARMING_UP = {"warmup_steps": 10**6, "actor_layers": (4,), "critic_layers": (4,)}


def files(folder):
    return {file.name: file.stat().st_size for file in (folder / "checkpoint").glob("*.*")}


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 1), st.booleans()), max_size=25), min_size=1, max_size=6
    ),
    st.integers(5, 12),
    st.integers(5, 16),
    st.sampled_from([1, 3]),
)
def test_a_ring_comes_back_from_its_segments_at_any_size(
    tmp_path_factory, saves, rows, new_rows, history
):
    interface, saved = flat(history=history), Checkpoint(tmp_path_factory.mktemp("ring"))
    rings = ring, direct = [Ring(2 * size, interface, lanes=2) for size in (rows, new_rows)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segments, "SEGMENT_BYTES", 200)
        patch.setattr(checkpoint, "MANY_SEGMENTS", 2)
        for events in saves:
            for lane, restart in events:
                for each in rings:
                    if restart or not each.written[lane]:
                        each.start(lane, row(-each.steps))
                    each.add(lane, 0, each.steps, False, row(each.steps))
            saved.write({}, {"ring": ring.snapshot()}, {"replay": ring})
            saved.sweep()
    loaded = Ring(2 * new_rows, interface, lanes=2)
    loaded.restore(saved.snapshot()["ring"])
    saved.fill("replay", loaded)
    assert loaded.size >= min(ring.size, direct.size)
    assert loaded.size == ring.size or new_rows < rows
    steps = np.arange(loaded.oldest, loaded.steps)
    for lag in range(1 - history, 2):
        found = []
        for each in (ring, loaded):
            first = each.rows.row_of_step[steps % each.capacity]
            at = (first + 2 * np.maximum(lag, -each.rows.position[first])) % each.capacity
            found.append([each.rows.observation.numbers[at, 0], each.rows.reward[first]])
        np.testing.assert_array_equal(*found)


def test_a_later_save_writes_only_new_rows_and_removes_superseded_files(tmp_path):
    agent = small_agent(buffer_size=1_000, **WARMING_UP).learn(900)
    agent.save(tmp_path)
    first = files(tmp_path)
    agent.learn(10).save(tmp_path)
    new = {name: size for name, size in files(tmp_path).items() if name not in first}
    assert sorted(name.split("-")[0] for name in new) == ["replay", "state"]
    assert sum(size for name, size in new.items() if "replay" in name) < 1_200
    assert len(files(tmp_path)) == 4
    agent.learn(1_100).save(tmp_path)
    assert len(files(tmp_path)) == 3
    shutil.rmtree(tmp_path)
    agent.save(tmp_path)
    assert digest(softac.SAC.load(tmp_path)) == digest(agent)


@pytest.mark.parametrize("first_save", [True, False])
def test_a_save_that_fails_at_any_point_leaves_a_whole_checkpoint(
    first_save, tmp_path, monkeypatch
):
    agent, replace = small_agent(buffer_size=20, **WARMING_UP), os.replace
    for allowed in range(100):
        folder, budget = tmp_path / str(allowed), iter(range(allowed))

        def until_the_disk_is_full(*paths, budget=budget):
            if next(budget, None) is None:
                raise OSError(28, "No space left on device")
            replace(*paths)

        if not first_save:
            agent.save(folder)
        before = digest(agent)
        agent.learn(25)
        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", until_the_disk_is_full)
            try:
                agent.save(folder)
                break
            except SoftacError as error:
                message = str(error)
        assert "No space left" in message
        if not first_save:
            assert digest(softac.SAC.load(folder)) == before
            assert len(files(folder)) <= 3
        agent.save(folder)  # once there is room again
        assert digest(softac.SAC.load(folder)) == digest(agent)
    assert 3 < allowed < 20


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, agent = tmp_path_factory.mktemp("saved"), small_agent(**WARMING_UP)
    for _ in range(2):
        agent.learn(20).save(folder)
    return folder, digest(agent)


@settings(derandomize=True, deadline=None, database=None, max_examples=120)
@given(st.data(), st.sampled_from(["flip", "cut", "grow", "remove", "swap"]))
def test_a_damaged_folder_is_refused_or_whole(saved, tmp_path_factory, data, damage):
    folder = shutil.copytree(saved[0], tmp_path_factory.mktemp("damaged") / "run")
    paths = st.sampled_from(sorted([*(folder / "checkpoint").glob("*.*"), folder / "config.json"]))
    path = data.draw(paths)
    content = bytearray(path.read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    content[place] ^= (damage == "flip") << data.draw(st.integers(0, 7))
    other = data.draw(paths).read_bytes()
    path.write_bytes(
        {"cut": content[:place], "grow": content + b"0", "swap": other}.get(damage, content)
    )
    if damage == "remove":
        path.unlink()
    try:
        agent = softac.SAC.load(folder)
    except SoftacError:
        return
    assert digest(agent) == saved[1]
    assert agent.config == softac.SAC.load(saved[0]).config


def test_other_folders_are_refused_with_their_cause(saved, tmp_path):
    def changed(name, change):
        folder = shutil.copytree(saved[0], tmp_path / str(len(list(tmp_path.iterdir()))))
        path = next(folder.glob(name))
        path.write_bytes(change(path.read_bytes()))
        return folder

    def edited(**keys):
        return lambda content: json.dumps(json.loads(content) | keys).encode()

    huge_header = (2**60).to_bytes(8, "little")
    for folder, message in [
        (tmp_path / "absent", "no checkpoint"),
        (changed("checkpoint/*.json", edited(version=2)), "Upgrade softac"),
        (changed("checkpoint/replay-*", lambda content: huge_header + content[8:]), "checksum"),
        (changed("config.json", edited(gamma=0.5)), "gamma=0.5, but the run was saved with 0.99"),
    ]:
        with pytest.raises(SoftacError, match=message):
            softac.SAC.load(folder)


def test_a_folder_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SoftacError, match="Cannot write"):
        small_agent().save(tmp_path / "file" / "run")

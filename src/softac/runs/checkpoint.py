"""A checkpoint's files. docs/formats.md describes them.

Arrays go into files that are named for their content and never changed. The manifest, which lists
them, is replaced last. So whenever a save is cut short, one whole checkpoint is there.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from softac.core.errors import SoftacError
from softac.core.files import write_atomically, writing
from softac.core.saving import Snapshot
from softac.core.types import HostArray
from softac.replay import segments
from softac.replay.ring import Ring

VERSION = 1
MANIFEST = "checkpoint.json"
LONGEST_MANIFEST = 256 * 2**20
MANY_SEGMENTS, SMALL_SEGMENT = 32, 2**20  # past so many, a small one is extended, not added to

type Entry = dict[str, Any]  # a file's name, size and checksum; and a segment's spans


class Checkpoint:
    """The one in a run folder. `manifest` is as this object last read or wrote it."""

    def __init__(self, run_dir: Path) -> None:
        self.run_dir, self.folder = run_dir, run_dir / "checkpoint"
        self.manifest: dict[str, Any] = {}

    def is_current(self) -> bool:
        """Whether nobody else has saved here since."""
        if not (self.folder / MANIFEST).exists():
            return True
        with self.reading():
            return bool(self._read_manifest()["sha256"] == self.manifest.get("sha256"))

    def write(self, about: dict[str, Any], snapshot: Snapshot, rings: Mapping[str, Ring]) -> None:
        arrays: dict[str, HostArray] = {}
        manifest = {"version": VERSION, **about, "state": _without_arrays(snapshot, "", arrays)}
        manifest["arrays"] = self._put("state", arrays)
        manifest["segments"] = {name: self._put_ring(name, ring) for name, ring in rings.items()}
        manifest = json.loads(json.dumps(manifest, allow_nan=False))
        manifest["sha256"] = _checksum(manifest)
        write_atomically(self.folder / MANIFEST, json.dumps(manifest).encode())
        self.manifest = manifest

    def sweep(self) -> None:
        """Remove what the manifest on disk does not list: superseded files, and a failed save's."""
        manifest = self._read_manifest() if (self.folder / MANIFEST).exists() else {}
        listed = {entry["name"] for entry in _entries(manifest)}
        with writing(self.folder):
            stale = [file for file in self.folder.glob("*.safetensors") if file.name not in listed]
            for file in [*stale, *self.folder.glob(".*.partial"), *self.run_dir.glob(".*.partial")]:
                file.unlink(missing_ok=True)

    def open(self) -> None:
        if not (self.folder / MANIFEST).is_file():
            raise SoftacError(
                f"There is no checkpoint in {self.run_dir}: {self.folder / MANIFEST} is missing. "
                "Pass a folder that agent.save or a run_dir made. A policy opens with load_policy."
            )
        with self.reading():
            self.manifest = self._read_manifest()
            for entry in _entries(self.manifest):
                if not self._is_there(entry):
                    raise ValueError(f"{entry['name']} is missing, or is not of its recorded size")

    def snapshot(self) -> Snapshot:
        snapshot: Snapshot = _with_arrays(
            self.manifest["state"], self._get(self.manifest["arrays"])
        )
        return snapshot

    def fill(self, name: str, ring: Ring) -> None:
        """Put the saved rows into a ring whose counters are restored."""
        for entry in self.manifest["segments"][name]:
            segments.paste(ring, entry["spans"], self._get(entry))
        segments.reindex(ring)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn whatever a damaged checkpoint causes into a refusal."""
        try:
            yield
        except OSError as error:
            raise SoftacError(f"Cannot read the checkpoint in {self.run_dir}: {error}.") from error
        except (
            safetensors.SafetensorError,
            LookupError,
            TypeError,
            ValueError,
            RecursionError,
        ) as error:
            raise SoftacError(
                f"The checkpoint in {self.run_dir} is damaged ({error}). Use another copy. Its "
                "policy may still open with load_policy."
            ) from error

    def _read_manifest(self) -> dict[str, Any]:
        path = self.folder / MANIFEST
        if path.stat().st_size > LONGEST_MANIFEST:
            raise ValueError(f"{MANIFEST} is far too long")
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        if manifest["version"] > VERSION:
            raise SoftacError(
                f"The checkpoint in {self.run_dir} has format version {manifest['version']}, and "
                f"this softac reads up to {VERSION}. Upgrade softac."
            )
        if manifest["sha256"] != _checksum(manifest):
            raise ValueError(f"the checksum of {MANIFEST} does not match")
        return manifest

    def _put_ring(self, name: str, ring: Ring) -> list[Entry]:
        saved = self.manifest.get("segments", {}).get(name, [])
        kept = [entry for entry in saved if segments.still_needed(ring, entry["spans"])]
        if not all(map(self._is_there, kept)):
            kept = []
        if kept and [stop for _, stop in kept[-1]["spans"]] == ring.written:
            return kept
        if len(kept) > MANY_SEGMENTS and kept[-1]["bytes"] < SMALL_SEGMENT:
            kept.pop()
        done = [stop for _, stop in kept[-1]["spans"]] if kept else [0] * ring.lanes
        for spans in segments.new_spans(ring, done):
            kept.append(self._put(name, segments.cut(ring, spans)) | {"spans": spans})
        return kept

    def _put(self, kind: str, arrays: dict[str, HostArray]) -> Entry:
        content = safetensors.numpy.save(arrays)
        checksum = hashlib.sha256(content).hexdigest()
        name = f"{kind}-{checksum[:16]}.safetensors"
        write_atomically(self.folder / name, content)
        return {"name": name, "bytes": len(content), "sha256": checksum}

    def _get(self, entry: Entry) -> dict[str, HostArray]:
        content = (self.folder / entry["name"]).read_bytes()
        if hashlib.sha256(content).hexdigest() != entry["sha256"]:
            raise ValueError(f"the checksum of {entry['name']} does not match")
        return safetensors.numpy.load(content)

    def _is_there(self, entry: Entry) -> bool:
        path = self.folder / entry["name"]
        return bool(
            path.parent == self.folder and path.is_file() and path.stat().st_size == entry["bytes"]
        )


def _entries(manifest: dict[str, Any]) -> Iterable[Entry]:
    if not manifest:
        return []
    return [manifest["arrays"], *(e for ring in manifest["segments"].values() for e in ring)]


def _checksum(manifest: dict[str, Any]) -> str:
    content = {key: value for key, value in manifest.items() if key != "sha256"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _without_arrays(value: Any, name: str, arrays: dict[str, HostArray]) -> Any:
    """Move each array into `arrays`, and leave its name in its place."""
    if isinstance(value, np.ndarray):
        arrays[name] = np.array(value, order="C")
        return {"array": name}
    if isinstance(value, dict):
        prefix = f"{name}." if name else ""
        return {key: _without_arrays(part, prefix + key, arrays) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_without_arrays(part, f"{name}.{i}", arrays) for i, part in enumerate(value)]
    return value


def _with_arrays(value: Any, arrays: dict[str, HostArray]) -> Any:
    if isinstance(value, dict):
        if list(value) == ["array"]:
            return arrays[value["array"]].copy()
        return {key: _with_arrays(part, arrays) for key, part in value.items()}
    return [_with_arrays(part, arrays) for part in value] if isinstance(value, list) else value

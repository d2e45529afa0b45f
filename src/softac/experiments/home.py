"""The folder of a sweep or a study. It holds just one, and remembers which."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from softac.core.errors import SoftacError
from softac.core.files import write_atomically, writing
from softac.core.kinds import function_name
from softac.core.user_code import names_a_file
from softac.experiments.basis import Basis, PathName
from softac.experiments.names import default_folder
from softac.experiments.processes import pickled
from softac.runs.locking import FolderLock

PLAN = "experiment.json"
_OURS = ("config.json", "results.csv", "runs.csv", "trials.csv", "study.db", "best.toml")


class Home:
    """An experiment's folder. By default its name follows from the plan, so it is found again."""

    def __init__(
        self, run_dir: PathName | None, kind: str, basis: Basis, varied: Any = None, **details: Any
    ) -> None:
        """`varied` has the functions and files that `details` only spell out."""
        job = basis.job
        plan = {"kind": kind, **job.values(), "demonstrations": job.demonstrations}
        plan |= {"seeds": basis.seeds, **details}
        self._kind, self._plan = kind, json.loads(json.dumps(plan, default=function_name))
        if run_dir is None:
            digest = hashlib.sha256(json.dumps(sorted(self._plan.items())).encode())
            for content in _contents([plan, varied]):
                digest.update(content)
            run_dir = default_folder(job.env, f"{kind}_{digest.hexdigest()[:8]}")
        self.path = Path(run_dir).expanduser().resolve()
        self.is_new = self._is_new()

    @contextmanager
    def held(self) -> Iterator[None]:
        if_taken = f"Another {self._kind} is at work in {self.path}. Wait for it to end."
        with FolderLock(self.path, self.path / "lock", if_taken).held():
            if self._is_new():
                write_atomically(self.path / PLAN, json.dumps(self._plan, indent=2).encode())
            yield

    def _is_new(self) -> bool:
        """Whether the folder is unused. One that is used for anything else is refused."""
        remedy = "Choose another folder (--run-dir)"
        with writing(self.path):
            if not (self.path / PLAN).exists():
                found = self.path.iterdir() if self.path.exists() else ()
                if any(file.is_dir() or file.name in _OURS for file in found):
                    raise SoftacError(f"{self.path} already holds other work. {remedy}.")
                return True
            content = (self.path / PLAN).read_bytes()
        try:
            saved = dict(json.loads(content))
        except ValueError, TypeError:
            raise SoftacError(f"{self.path / PLAN} is damaged. {remedy}.") from None
        for name in {**self._plan, **saved}:
            # As text, since the order of a grid numbers its folders.
            theirs, ours = (_entry(plan, name) for plan in (saved, self._plan))
            if theirs != ours:
                raise SoftacError(
                    f"{self.path} holds a different {saved.get('kind')}, with {theirs} and not "
                    f"{ours}. {remedy}, or give the same arguments to finish that one."
                )
        return False


def _contents(value: Any) -> Iterator[bytes]:
    """Of the functions and files in a plan, so that edited ones are not given the old results."""
    if isinstance(value, Mapping | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _contents(part)
    elif callable(value):
        yield pickled(value)
    elif isinstance(value, str):
        with suppress(OSError):  # which the worker reports
            if names_a_file(value):
                yield Path(value.rpartition(":")[0]).expanduser().read_bytes()
            elif value.endswith(".npz"):
                with Path(value).expanduser().open("rb") as file:
                    yield hashlib.file_digest(file, "sha256").digest()


def _entry(plan: Mapping[str, Any], name: str) -> str:
    return f"{name}={json.dumps(plan[name])}" if name in plan else f"{name} unset"

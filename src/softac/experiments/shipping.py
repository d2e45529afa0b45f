"""Files that travel with a job, to a machine that shares no disk with the driver."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from softac.core.config_file import with_functions
from softac.core.errors import SoftacError
from softac.core.files import write_atomically, writing
from softac.core.user_code import names_a_file
from softac.experiments.jobs import Job

type Files = dict[str, bytes]  # by relative path


def pack_inputs(job: Job) -> tuple[Job, Files]:
    """The files that the job names, and the job as it reads in a folder that holds them."""
    files: Files = {}

    def with_code(reference: str) -> str:
        name, _, function = reference.rpartition(":")
        file = Path(name).expanduser()
        if not file.is_file():
            raise SoftacError(f"There is no file {file}. Check the path before the colon.")
        there = _place_for(file)
        files.update(_read(file.parent, _modules_in(file.parent), under=there.parent))
        return f"{there.as_posix()}:{function}"

    if isinstance(job.env, str) and names_a_file(job.env):
        job = replace(job, env=with_code(job.env))
    if job.demonstrations and (data := Path(job.demonstrations).expanduser()).is_file():
        there = _place_for(data)
        files.update(_read(data.parent, [data], under=there.parent))
        job = replace(job, demonstrations=there.as_posix())
    return replace(job, settings=with_functions(job.settings, load=with_code)), files


def pack_folder(folder: Path) -> Files:
    return _read(folder, filter(Path.is_file, folder.rglob("*")), under=Path())


def unpack(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        if not (folder / name).resolve().is_relative_to(folder.resolve()):
            raise SoftacError(f"A worker sent {name!r}, which lies outside its run's folder.")
        write_atomically(folder / name, content)


def replace_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """If this is cut short, the folder is whole, or else absent and the run is made again."""
    arriving, leaving = (
        folder.with_name(f".{folder.name}.{way}") for way in ("arriving", "leaving")
    )
    with writing(folder):
        for stale in (arriving, leaving):
            shutil.rmtree(stale, ignore_errors=True)
        unpack(files, arriving)
        if folder.exists():
            folder.rename(leaving)
        arriving.rename(folder)
        shutil.rmtree(leaving, ignore_errors=True)


def _place_for(file: Path) -> Path:
    """A plain relative path stays as it is, so that the run records the name that was typed."""
    if file.is_absolute() or ".." in file.parts:
        return Path(*file.parent.resolve().parts[1:], file.name)
    return file


def _modules_in(folder: Path) -> Iterator[Path]:
    """All that a file there can import as its neighbours."""
    yield from filter(Path.is_file, folder.glob("*.py"))
    for marker in folder.glob("*/__init__.py"):
        yield from filter(Path.is_file, marker.parent.rglob("*.py"))


def _read(folder: Path, paths: Iterable[Path], under: Path) -> Files:
    try:
        return {(under / path.relative_to(folder)).as_posix(): path.read_bytes() for path in paths}
    except OSError as error:
        raise SoftacError(f"Cannot read {error.filename}: {error.strerror}.") from error

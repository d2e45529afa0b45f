"""A zip's members, within a size that the zip's own justifies."""

import zipfile
import zlib

MOST_EXPANSION = 20  # weights hardly compress at all
ALWAYS_ALLOWED = 16_000_000  # bytes: a description of a large space compresses very well

DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


def read_member(archive: zipfile.ZipFile, name: str, archive_size: int) -> bytes:
    if name not in archive.namelist():
        raise ValueError(f"it has no member {name!r:.100}")
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name!r:.100} is compressed by a method whose output cannot be limited")
    if member.file_size > max(ALWAYS_ALLOWED, MOST_EXPANSION * archive_size):
        raise ValueError(
            f"{name!r:.100} claims {member.file_size:,} bytes, in a zip of {archive_size:,}"
        )
    with archive.open(member) as file:
        return file.read(member.file_size)  # with no size, it would inflate past the claim

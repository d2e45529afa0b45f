"""Streams frames into an MP4 or a GIF, through imageio-ffmpeg."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from softac.core.errors import SoftacError, how_to_install
from softac.core.files import replacing, writing

_FORMATS: dict[str, dict[str, Any]] = {
    ".mp4": {
        "codec": "libx264",
        "output_params": ["-f", "mp4", "-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2"],  # sides are even
    },
    ".gif": {
        "codec": "gif",
        "pix_fmt_out": "pal8",
        # A palette for each frame, since one for all would have ffmpeg hoard them. Its flags
        # for storing only what changed are off: they overlook a change of palette.
        "output_params": [
            *("-f", "gif", "-gifflags", "0", "-vf"),
            "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none",
        ],
    },
}


@contextmanager
def open_video(path: Path) -> Iterator[Video]:
    """The file appears only once it is whole."""
    if path.suffix.lower() not in _FORMATS:
        raise SoftacError(f"Cannot film to {path}: its name must end in .mp4 or .gif.")
    try:
        ffmpeg = import_module("imageio_ffmpeg")
        ffmpeg.get_ffmpeg_exe()
    except (ImportError, RuntimeError) as error:
        raise SoftacError(f"A video needs ffmpeg. {how_to_install('video')}") from error
    with replacing(path) as file:
        encode = partial(ffmpeg.write_frames, str(file), **_FORMATS[path.suffix.lower()])
        with closing(Video(path, encode)) as video:
            yield video
        if not file.stat().st_size:
            raise _failure(path)


class Video:
    def __init__(self, path: Path, encode: Callable[..., Generator[None, Any]]) -> None:
        self._path, self._encode = path, encode
        self._encoder: Generator[None, Any] | None = None
        self._shape: tuple[int, ...] = ()

    def add(self, frame: Any, fps: float) -> None:
        picture = np.asarray(frame)
        if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] not in (3, 4):
            found = "None" if frame is None else f"{picture.dtype} of shape {picture.shape}"
            raise SoftacError(
                f"The env's render gave {found}. For a video, it must give uint8 of shape "
                "(height, width, 3) when its render_mode is 'rgb_array'."
            )
        if self._shape not in ((), picture.shape):
            raise SoftacError(f"The env's frames changed shape: {self._shape}, {picture.shape}.")
        try:
            if self._encoder is None:
                self._shape = height, width, _ = picture.shape
                self._encoder = self._encode(
                    (width, height), fps=fps, macro_block_size=1, ffmpeg_log_level="error"
                )
                next(self._encoder)
            self._encoder.send(np.ascontiguousarray(picture[..., :3]))
        except OSError as error:
            raise _failure(self._path) from error

    def close(self) -> None:
        if self._encoder is not None:
            with writing(self._path):
                self._encoder.close()


def _failure(path: Path) -> SoftacError:
    return SoftacError(f"ffmpeg could not write {path}. Check that the disk has room.")

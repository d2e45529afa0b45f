"""Builds an env that draws itself: in a window, or as frames, which needs no screen."""

import itertools
import math
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from ctypes.util import find_library
from typing import Any

from softac.core.errors import SoftacError
from softac.envs.building import make_fleet
from softac.envs.fleets import Fleet, InProcess
from softac.runs.video import Video

USUAL_FPS, MOST_FPS = 30, 50  # a GIF can go no faster, and drawing without a GPU is slow
_FREE_CAMERA = -1
_GL_LIBRARIES = {"egl": "EGL", "osmesa": "OSMesa"}
_GL_REMEDY = (
    "With no screen, MuJoCo draws through EGL or OSMesa. Install one (on Debian or Ubuntu, "
    "`apt install libegl1 libgl1-mesa-dri` or `apt install libosmesa6`), and choose it with "
    "MUJOCO_GL=egl or MUJOCO_GL=osmesa."
)


def make_rendering_fleet(name: str, kwargs: dict[str, Any] | None, mode: str) -> Fleet:
    """`mode` is Gymnasium's "rgb_array" or "human". In the latter, an env draws as it steps."""
    if mode == "rgb_array" and not _has_screen():
        _draw_off_screen()
    try:
        fleet = make_fleet(name, {**(kwargs or {}), "render_mode": mode})
    except SoftacError:  # perhaps it takes no render_mode; any other cause comes up again
        fleet = make_fleet(name, kwargs)
    with ExitStack() as on_refusal:
        on_refusal.callback(fleet.close)
        if not isinstance(fleet, InProcess):
            raise SoftacError("Only a single Gymnasium env can be shown. Pass one with --env.")
        env = fleet.specimen
        if mode == "human":
            _require_window(env, name)
        if env.render_mode != mode:
            env.unwrapped.render_mode = mode
        if not any("camera" in key for key in kwargs or ()):
            _follow_the_body(env.unwrapped)
        on_refusal.pop_all()
    return fleet


def filming(fleet: Fleet, video: Video) -> Callable[[], None]:
    """What to call after each step. A fast env loses frames, and keeps its pace."""
    env, steps = fleet.specimen, itertools.count()
    fps = env.metadata.get("render_fps") or USUAL_FPS
    stride = math.ceil(fps / MOST_FPS)

    def film() -> None:
        if next(steps) % stride == 0:
            video.add(_frame(env), fps / stride)

    return film


def _frame(env: Any) -> Any:
    try:
        return env.render()
    except NotImplementedError:
        raise SoftacError("The env has no render method, so it cannot be filmed.") from None
    except Exception as error:
        if not _is_mujoco(env):
            raise
        # A half-built viewer complains as it is freed, which would bury the remedy.
        hook, sys.unraisablehook = sys.unraisablehook, lambda _: None
        traceback.clear_frames(error.__traceback__)
        sys.unraisablehook = hook
        raise SoftacError(f"MuJoCo cannot draw here ({error}). {_GL_REMEDY}") from None


def _follow_the_body(env: Any) -> None:
    """Gymnasium's default camera stands still, and a good walker soon leaves its picture."""
    renderer = getattr(env, "mujoco_renderer", None)
    if renderer is not None and renderer.camera_id == _FREE_CAMERA:
        with suppress(KeyError):
            renderer.camera_id = renderer.model.camera("track").id


def _has_screen() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def _draw_off_screen() -> None:
    """pygame and MuJoCo read these as they are imported. The user's own choices stand."""
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    for backend, library in _GL_LIBRARIES.items():
        if "MUJOCO_GL" not in os.environ and find_library(library):
            os.environ["MUJOCO_GL"] = backend


def _require_window(env: Any, name: str) -> None:
    if "human" not in env.metadata.get("render_modes", ()):
        raise SoftacError(f"{name} cannot show itself: 'human' is not among its render_modes.")
    # With no screen, MuJoCo aborts and pygame draws unseen. A user's own env may only print.
    from_gymnasium = type(env.unwrapped).__module__.startswith("gymnasium.")
    needs_screen = _is_mujoco(env) or (from_gymnasium and "SDL_VIDEODRIVER" not in os.environ)
    if needs_screen and not _has_screen():
        raise SoftacError("--render needs a screen, and DISPLAY is not set. Use --video FILE.")


def _is_mujoco(env: Any) -> bool:
    """Gymnasium's own envs, and dm_control's."""
    return any(hasattr(env.unwrapped, name) for name in ("mujoco_renderer", "physics"))

import json
import os
import subprocess
import sys
from contextlib import closing
from ctypes.util import find_library

import imageio.v2 as imageio
import numpy as np
import pytest
from tiny import Clock, small_agent
from using import invoke

from softac.runs import rendering

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="others always have a screen")


class Fading(Clock):
    """Brightens with each step, in frames of odd sides. Like many, it takes no render_mode."""

    def __init__(self, fps=10, broken_at=None):
        super().__init__()
        self.metadata, self.broken_at = {"render_fps": fps}, broken_at

    def render(self):
        return None if self.t == self.broken_at else np.full((15, 21, 3), 40 * self.t, np.uint8)


class Talking(Clock):
    def __init__(self, render_mode=None):
        super().__init__(reward=lambda t, action: print("drawn", render_mode) or 1.0)
        self.metadata = {"render_modes": ["human"]}


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setenv("IMAGEIO_FFMPEG_NO_PREVENT_SIGINT", "1")  # or it would fork JAX's threads
    monkeypatch.chdir(tmp_path)
    small_agent(Clock()).policy.save("policy")

    def run(env, *flags):
        where = f"{__file__}:{env}"
        return invoke("eval", "policy", "--env", where, "--episodes=2", *flags)

    return run


def headless(env, folder, *flags, **variables):
    small_agent(env, env_kwargs={"max_episode_steps": 3}).policy.save(folder / "policy")
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL", "PYOPENGL_PLATFORM", "SDL_VIDEODRIVER")
    variables |= {name: value for name, value in os.environ.items() if name not in unset}
    command = [sys.executable, "-m", "softac", "eval", "policy", "--episodes=1", *flags]
    return subprocess.run(command, capture_output=True, text=True, env=variables, cwd=folder)


def frames(path):
    with imageio.get_reader(path) as reader:
        return list(reader.iter_data())


@pytest.mark.parametrize(
    ("name", "fps", "shown"), [("-a b.mp4", 10, range(6)), ("new/a.GIF", 100, range(0, 6, 2))]
)
def test_a_video_shows_every_episode_in_order(name, fps, shown, evaluate, tmp_path):
    result = evaluate("Fading", f"--video={name}", "--env-kwargs", f"{{'fps': {fps}}}", "--json")
    assert json.loads(result.stdout)["returns"] == [5, 5]
    brightness = [frame[5, 5, 0] for frame in frames(tmp_path / name)]
    np.testing.assert_allclose(brightness, [40 * step for step in shown] * 2, atol=5)


def test_render_asks_the_env_to_show_itself(evaluate):
    assert evaluate("Talking", "--render").stderr.count("drawn human") == 10


def test_a_refused_video_leaves_no_file(evaluate, tmp_path, monkeypatch):
    def refusal(*arguments):
        result = evaluate(*arguments)
        assert (result.exit_code, os.listdir(tmp_path)) == (2, ["policy"])  # noqa: PTH208
        return result.stderr

    assert ".mp4 or .gif" in refusal("Fading", "--video=a.avi")
    assert "Cannot write" in refusal("Fading", "--video=policy/a.mp4")
    assert "gave None" in refusal("Fading", "--video=a.mp4", "--env-kwargs={'broken_at': 3}")
    assert "no render method" in refusal("Talking", "--video=a.mp4")
    assert "render_modes" in refusal("Fading", "--render")
    assert "Choose" in refusal("Fading", "--render", "--video=a.mp4")
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    assert "softac[video]" in refusal("Fading", "--video=a.mp4")


@on_linux
@pytest.mark.parametrize("env", ["Pendulum-v1", "InvertedPendulum-v5"])
def test_a_video_needs_no_screen(env, tmp_path):
    if "Inverted" in env and not (find_library("EGL") or find_library("OSMesa")):
        pytest.skip("MuJoCo has nothing to draw with")
    done = headless(env, tmp_path, "--video", "a.gif")
    assert (done.returncode, done.stderr) == (0, "")
    assert frames(tmp_path / "a.gif")[-1][..., :3].std() > 5


@on_linux
@pytest.mark.parametrize(("flag", "remedy"), [("--render", "--video"), ("--video=a.gif", "EGL")])
def test_mujoco_with_nowhere_to_draw_names_the_remedy(flag, remedy, tmp_path):
    done = headless("InvertedPendulum-v5", tmp_path, flag, MUJOCO_GL="glfw")
    assert (done.returncode, remedy in done.stderr, "Traceback" in done.stderr) == (2, True, False)


@pytest.mark.parametrize(
    ("name", "kwargs", "camera"),
    [("Walker2d-v5", None, 0), ("Walker2d-v5", {"camera_id": -1}, -1), ("Reacher-v5", None, -1)],
)
def test_the_camera_follows_a_body_unless_told_otherwise(monkeypatch, name, kwargs, camera):
    monkeypatch.setattr(rendering, "_draw_off_screen", lambda: None)
    with closing(rendering.make_rendering_fleet(name, kwargs, "rgb_array")) as fleet:
        assert fleet.specimen.unwrapped.mujoco_renderer.camera_id == camera

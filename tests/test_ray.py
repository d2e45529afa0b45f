import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import aiming
import psutil
import pytest

import softac
from softac.experiments import shipping

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs pinning and Ray's nodes")


@pytest.fixture
def closed_port():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unheard.getsockname()[1]}"


@pytest.fixture
def cluster(closed_port):
    """Its address, the environment for a driver, and a function that kills and replaces a node."""
    with tempfile.TemporaryDirectory() as home:  # short, since it holds Unix sockets
        # Even with statistics off, a head with no cluster config asks the clouds' metadata servers
        # where it is, and any head reports that statistics are off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        environment = os.environ | {
            "HOME": home,
            "TMPDIR": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": f"http://{closed_port}",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback, and no route to a public DNS
            "RAY_health_check_period_ms": "1000",
            "no_proxy": "*",
        }
        script = Path(__file__).with_name("ray_cluster.py")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            [sys.executable, script], env=environment, cwd=home, **pipes
        ) as owner:
            try:
                address, access = json.loads(owner.stdout.readline())
                yield address, environment | access, lambda: print(file=owner.stdin, flush=True)
            finally:
                started = psutil.Process(owner.pid).children(recursive=True)
                owner.stdin.close()
                owner.wait(aiming.PATIENCE)
                for process in psutil.wait_procs(started, timeout=1)[1]:
                    process.kill()


def test_a_sweep_that_loses_a_worker_gives_the_bits_of_a_run_alone(cluster, tmp_path):
    address, environment, lose_worker = cluster
    config, visits = aiming.write_config(tmp_path, hang=1)
    # Only the driver's directory has these, and the nodes' is another.
    (tmp_path / "plant").mkdir()
    (tmp_path / "plant/mine.py").write_text("from neighbour import Aim\n")
    shutil.copy(aiming.__file__, tmp_path / "plant/neighbour.py")
    env, options = "plant/mine.py:Aim", {"cwd": tmp_path, "env": environment}

    flags = ["--config", config, "--seeds", 4, "--run-dir", "sweep", "--ray", address]
    with subprocess.Popen(aiming.command("sweep", env, *flags), **options) as driver:
        try:
            aiming.wait_until(lambda: aiming.visitors(visits), driver)
            assert not (tmp_path / "sweep/seed_4").exists()  # the node works in a folder of its own
            lose_worker()
            assert driver.wait(aiming.PATIENCE) == 0
        finally:
            driver.kill()

    (lost, *_), (_, *cores) = aiming.visitors(visits)
    aiming.wait_until(lambda: aiming.has_ended(lost))
    assert len(cores) == 1
    run = tmp_path / "sweep/seed_4"
    alone = aiming.train_alone(env, run, tmp_path / "alone", **options)
    assert (run / "latest.safetensors").read_bytes() == alone


def test_an_address_with_no_cluster_is_refused(closed_port, tmp_path):
    def refusal(address):
        with pytest.raises(softac.SoftacError) as refused:
            softac.sweep("Pendulum-v1", ray=address, run_dir=tmp_path / "sweep")
        return str(refused.value)

    assert f"No Ray cluster answers at {closed_port}" in refusal(closed_port)
    assert "HOST:PORT" in refusal("127.0.0.1:port")

    with socket.create_server(("127.0.0.1", 0)) as server:

        def answer_as_a_web_server():
            with server.accept()[0] as connection:
                connection.recv(1024)
                connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

        threading.Thread(target=answer_as_a_web_server, daemon=True).start()
        assert "another kind of server" in refusal(f"127.0.0.1:{server.getsockname()[1]}")
    assert not list(tmp_path.iterdir())


def test_files_from_a_node_stay_in_their_folder(tmp_path):
    with pytest.raises(softac.SoftacError, match="outside"):
        shipping.replace_folder(tmp_path / "run", {"../escaped": b""})
    assert not (tmp_path / "escaped").exists()

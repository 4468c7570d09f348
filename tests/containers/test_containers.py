import json
import os
import shutil
import signal
import socket
import socketserver
import threading
from contextlib import closing, suppress

import docker
import pytest
from kit import wheels
from kit.index import Index
from kit.project import PYTHON, Project, check, lacking, outcomes, wait_for
from kit.simulator import CUDA, cuda_headers
from kit.sshd import Sshd

from torchfarm.farm.environments.docker.engine import LOCAL_BASE_IMAGE
from torchfarm.support.files import digest

CONFINED = """
    import os, socket, subprocess, sys

    def test_confined():
        import torch
        assert os.getuid() != 0 and not os.access(torch.__file__, os.W_OK)
        assert [name for _, name in socket.if_nameindex() if name.startswith("e")] == []
        assert subprocess.run(["pytest", "--version"]).returncode == 0

    def test_eats_memory():
        hoard = b"x" * 2_000_000_000
"""
FINDS_CUDA = """
    import pathlib, sysconfig

    def test_finds_cuda():
        import torch
        packages = pathlib.Path(torch.__file__).parent.parent
        assert packages == pathlib.Path(sysconfig.get_path("purelib"))
        assert (packages / "torch/../nvidia/cublas/lib/libcublas.so").read_text() == "kernels"
"""
OTHER_PYTHON = "3.13" if PYTHON == "3.12" else "3.12"


@pytest.fixture(scope="module")
def engine():
    try:
        client = docker.from_env()
        client.images.get(LOCAL_BASE_IMAGE)
    except docker.errors.DockerException:
        lacking("containers are not tested: that needs a Docker engine and `nox -s base_image`")
    return client


@pytest.fixture(scope="module")
def farm(engine, tmp_path_factory):
    """One farm for all these tests, so that they share its first layers."""
    index = Index()
    index.login = "me:sesame-4711"
    index.add("torch", "1.0.0")
    index.add("torch", "2.0.0", requires=["nvidia-cublas"])
    index.publish(*wheels.wheel("nvidia_cublas", "1.0.0", files={"nvidia/cublas/lib/libcublas.so": "kernels"}))
    index.add("xformers", "0.0.1", "0.0.2")
    index.add("ninja", "1.0.0")
    index.publish(*wheels.sdist("ext", "1.0.0", build_code="import torch; extra = f'built = {torch.__file__!r}'"))
    project = Project(tmp_path_factory.mktemp("containers"), index)
    project.env |= {"TORCHFARM_BACKEND": "docker", "TORCHFARM_BASE_IMAGE": LOCAL_BASE_IMAGE}
    project.env["UV_DEFAULT_INDEX"] = index.url.replace("//", f"//{index.login}@")
    project.repository = f"torchfarm-{digest(str(project.home / 'farm-1'))[:8]}"
    yield project
    project.call("clean")
    index.close()
    assert engine.images.list(project.repository) == []
    assert engine.images.get(LOCAL_BASE_IMAGE)


def containers(engine, farm):
    owner = f"{farm.repository.partition('-')[2]}@{socket.gethostname()}"
    return engine.api.containers(all=True, filters={"label": f"torchfarm.owner={owner}"})


def tags(engine, farm):
    return {tag for image in engine.api.images(farm.repository) for tag in image["RepoTags"]}


def test_cells_are_confined_images_that_share_their_layers(engine, farm):
    farm.matrix("torch: 1.0.0, xformers: 0.0.1", tests=CONFINED)
    (cell,) = farm.run("--memory", "300M", code=1).values()
    assert (cell["backend"], outcomes(cell)) == ("docker", {"test_confined": "passed", "test_eats_memory": "crashed"})
    assert "out of memory" in check(cell, "test_eats_memory")["message"]
    first = tags(engine, farm)

    farm.matrix("torch: 1.0.0, xformers: 0.0.1", tests="def test_edited():\n    import xformers\n")
    assert outcomes(farm.run()["torch1.0.0-xformers0.0.1"]) == {"test_edited": "passed"}
    assert tags(engine, farm) == first

    farm.matrix("torch: 1.0.0, xformers: 0.0.2")
    farm.run()
    cell_tag, layer_tag = sorted(tags(engine, farm) - first)
    assert engine.api.history(cell_tag)[0]["Size"] < 100_000
    assert "sesame" not in str([engine.api.history(layer_tag), engine.api.inspect_image(layer_tag)])
    search = f"! grep -rlE 'sesame|{farm.top.name}' /opt/python/bin /opt/python/lib/*/site-packages"
    farm.call("shell", "*", "-c", search)
    assert farm.call("shell", "*", typed="id -u\nexit 7\n", code=7).stdout == "65534\n"
    assert containers(engine, farm) == []


def test_cells_on_two_pythons_share_their_cuda_libraries(engine, farm):
    farm.matrix(f"python: ['{PYTHON}', '{OTHER_PYTHON}'], torch: 2.0.0", tests=FINDS_CUDA)
    before = tags(engine, farm)
    cells = farm.run().values()
    assert [outcomes(cell) for cell in cells] == [{"test_finds_cuda": "passed"}] * 2
    assert {cell["installed"]["nvidia-cublas"] for cell in cells} == {"1.0.0"}
    places = [tag.partition(":")[2].partition("-")[0] for tag in tags(engine, farm) - before]
    assert (places.count("layer0"), places.count("layer1")) == (1, 2)


def test_a_source_build_runs_in_a_container(farm):
    tests = "def test_built_inside():\n    import ext\n    assert ext.built.startswith('/opt/python/')\n"
    farm.matrix("torch: 1.0.0, ext: 1.0.0, from_source: ext", tests=tests)
    (cell,) = farm.run().values()
    assert outcomes(cell) == {"test_built_inside": "passed"}


def test_a_container_has_its_simulated_gpus(farm, tmp_path):
    headers = cuda_headers(tmp_path)
    shutil.copytree(headers, farm.home / "farm-1/built" / headers.name)
    tests = CUDA + "@on_gpu\ndef test_new_code():\n    assert launch(target=90) == 0\n"
    farm.matrix(f'python: "{PYTHON}"', top="simulate_gpus: [sm_75, sm_120]", tests=tests)
    farm.call("run", "--out", "simulated", code=1)
    entries = json.loads((farm.folder / "simulated/results.json").read_text())["cells"]
    assert {entry["backend"] for entry in entries} == {"docker"}
    assert [outcomes(entry)["test_new_code"] for entry in entries] == ["skipped", "failed", "passed"]


def test_a_session_in_a_container_resumes_and_gives_its_files_and_its_shell(farm):
    tests = """
        import os, pytest

        @pytest.fixture(scope="session")
        def log():
            with open("tests.log", "x") as file:  # so a second look needs a new copy of the tests
                yield file

        def test_eats_memory():
            hoard = b"x" * 2_000_000_000

        def test_writes(log):
            log.write("first")

        def test_fails_once(log):
            assert log.tell() == 5
            if not os.path.exists("/tmp/tried"):
                os.mkdir("/tmp/tried")
                pytest.fail("bad luck")
    """
    farm.matrix("torch: 1.0.0", top="isolation: session", tests=tests)
    farm.call("run", "--memory=300M", "--collect=*.log", "--fail-on=regression", "--out=session", code=1)
    (cell,) = farm.cells("session").values()
    assert outcomes(cell) == {"test_eats_memory": "crashed", "test_writes": "passed", "test_fails_once": "passed"}
    assert check(cell, "test_fails_once")["flaky"] and "out of memory" in check(cell, "test_eats_memory")["message"]
    assert (farm.folder / "session/files" / cell["id"] / "tests.log").read_text() == "first"
    assert "1 passed" in farm.call("shell", "*", "-c", "pytest -k writes").stdout


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_no_container_outlives_the_run(engine, farm, how):
    farm.matrix("torch: 1.0.0", tests="import time\ndef test_hangs():\n    time.sleep(999)\n")
    with farm.start("run") as process:
        wait_for(lambda: [each for each in containers(engine, farm) if each["State"] == "running"], 300)
        process.send_signal(how)
        process.communicate(timeout=60)
    assert wait_for(lambda: not containers(engine, farm), 30)


class Forwarder(socketserver.ThreadingTCPServer):
    """The local engine behind a loopback port, as a remote one looks, with a way to cut it off."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.open = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, client, _):
        def pump(source, target):
            with suppress(OSError):
                while data := source.recv(1 << 16):
                    target.sendall(data)
                target.shutdown(socket.SHUT_WR)

        with socket.socket(socket.AF_UNIX) as engine:
            engine.connect(os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock").removeprefix("unix://"))
            self.open += [client, engine]
            threading.Thread(target=pump, args=(client, engine), daemon=True).start()
            pump(engine, client)

    def cut(self):
        self.shutdown()
        self.server_close()
        for connection in self.open:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


def test_an_engine_over_tcp_works_and_losing_it_is_an_error(engine, farm, monkeypatch):
    forwarder = Forwarder()
    monkeypatch.setitem(farm.env, "DOCKER_HOST", f"tcp://127.0.0.1:{forwarder.server_address[1]}")
    farm.matrix("torch: 1.0.0", tests="def test_far_away():\n    import torch\n")
    assert outcomes(farm.run()["torch1.0.0"]) == {"test_far_away": "passed"}

    farm.matrix("torch: 1.0.0", tests="import time\ndef test_hangs():\n    time.sleep(999)\n")
    with farm.start("run", "--out", "lost") as process:
        wait_for(lambda: [each for each in containers(engine, farm) if each["State"] == "running"])
        forwarder.cut()
        _, errors = process.communicate(timeout=120)
    assert process.returncode == 3 and "engine was lost" in errors
    assert farm.cells("lost")["torch1.0.0"]["status"] == "error"
    assert wait_for(lambda: not containers(engine, farm), 30)


def test_an_engine_over_ssh_works_and_nothing_outlives_a_killed_run(engine, farm, monkeypatch, tmp_path):
    with closing(Sshd(tmp_path)) as sshd:
        monkeypatch.setattr(farm, "env", farm.env | sshd.variables)
        tests = "def test_far_away():\n    import ninja\n    open('left.log', 'w').write('x' * 1_000_000)\n"
        farm.matrix("ninja: 1.0.0", tests=tests)
        farm.call("run", "--backend=auto", "--collect=*.log", "--out=far")
        (cell,) = farm.cells("far").values()
        assert (cell["backend"], outcomes(cell)) == ("docker", {"test_far_away": "passed"})
        assert (farm.folder / "far/files" / cell["id"] / "left.log").stat().st_size == 1_000_000
        assert 0 < sshd.log().count("Accepted publickey") < 10  # most requests share a connection
        assert farm.call("shell", "*", "-c", "wc -c; exit 7", typed="to the end", code=7).stdout == "10\n"

        farm.matrix("ninja: 1.0.0", tests="import time\ndef test_hangs():\n    time.sleep(999)\n")
        with farm.start("run", "--out=far") as process:
            wait_for(lambda: [each for each in containers(engine, farm) if each["State"] == "running"])
            process.kill()
        assert wait_for(lambda: not containers(engine, farm) and not sshd.sessions(), 30)


def test_a_gpu_that_is_not_there_is_an_error(engine, farm):
    farm.matrix("torch: 1.0.0")
    assert "no such GPU" in farm.call("run", "--gpus", "97", code=3).stderr
    assert containers(engine, farm) == []

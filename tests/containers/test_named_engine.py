import hashlib
import json
import socket
from types import SimpleNamespace

import pytest
from kit.sshd import Sshd

from torchfarm.farm.environments.backend_choice import choose_backend
from torchfarm.support.home import Home


@pytest.fixture
def refused(project):
    """Returns the error of a run that was not to fall back to venvs."""
    project.matrix("name: x")

    def run(code=3):
        said = project.call("run", "--backend", "auto", code=code).stderr
        assert not (project.folder / "reports").exists()
        return said.splitlines()[-1]

    return run


@pytest.fixture
def sshd(project):
    server = Sshd(project.top / "ssh")
    project.env |= server.variables
    yield server
    server.close()


def test_an_engine_that_was_named_and_does_not_answer_is_an_error(project, refused):
    project.env["DOCKER_HOST"] = f"unix://{project.top}/no-engine"
    assert f"no Docker engine answers at DOCKER_HOST=unix://{project.top}/no-engine (No such file" in refused()
    del project.env["DOCKER_HOST"]
    project.env |= {"DOCKER_CONTEXT": "mistyped", "DOCKER_CONFIG": str(project.top)}
    assert "DOCKER_CONTEXT=mistyped (there is no such context)" in refused()


def test_work_for_the_remote_engine_of_the_current_context_never_falls_to_this_machine(project, refused):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        context = {"Name": "far", "Metadata": {}, "Endpoints": {"docker": {"Host": address}}}
        place = f"docker/contexts/meta/{hashlib.sha256(b'far').hexdigest()}/meta.json"
        project.write({place: json.dumps(context), "docker/config.json": '{"currentContext": "far"}'})
        project.env.pop("DOCKER_HOST", None)
        project.env["DOCKER_CONFIG"] = str(project.folder / "docker")
        assert "no Docker engine answers" in refused()


def test_without_any_engine_auto_uses_venvs(tmp_path, monkeypatch):
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TORCHFARM_HOME", str(tmp_path))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    connect = socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", lambda self, _: connect(self, str(tmp_path / "no-engine")))
    said = []
    resolver = SimpleNamespace(home=Home(), scratch=tmp_path, pythons=None)
    assert choose_backend("auto", resolver, None, None, 1 << 30, said.append).name == "venv"
    assert said == [
        "Using venvs, not containers: no Docker engine answers. Install and start Docker, or set DOCKER_HOST."
    ]


def test_what_ssh_objects_to_is_told(project, sshd, refused):
    project.env["DOCKER_HOST"] += f"{project.top}/no-engine"
    assert "no-engine: connect: no such file" in refused()
    (sshd.folder / "user.pub").write_text("")
    assert "Permission denied (publickey)" in refused()
    sshd.close()
    assert "Connection refused" in refused()


def test_a_password_in_an_ssh_address_is_refused_and_not_shown(project, sshd, refused):
    project.env["DOCKER_HOST"] = f"ssh://me:sesame@127.0.0.1:{sshd.port}"
    said = refused(code=2)
    assert "log in with a key" in said and "sesame" not in said

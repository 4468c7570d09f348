"""What we rely on in the Docker SDK and http.client beyond their documents. No engine is needed."""

import socket
import struct
import subprocess
import sys
from types import SimpleNamespace

from torchfarm.farm.environments.docker.ssh import SshClient

RELAY = """
import socket, sys
from torchfarm.farm.environments.docker.attaching import relay

connection = socket.socket(fileno=int(sys.argv[1]))
connection.settimeout(30)
relay(connection.makefile("rb", buffering=0), resize=print)
"""
HEADERS = b"HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n"


def frame(stream, data):
    return struct.pack(">BxxxL", stream, len(data)) + data


def test_a_shell_sends_its_input_to_the_end_and_then_still_gets_both_outputs(tmp_path):
    (tmp_path / "input").write_bytes(b"echo hi\n")
    engine, ours = socket.socketpair()
    engine.settimeout(30)
    command = [sys.executable, "-c", RELAY, str(ours.fileno())]
    with engine, ours, (tmp_path / "input").open() as typed:
        shell = subprocess.Popen(
            command, stdin=typed, stdout=subprocess.PIPE, stderr=subprocess.PIPE, pass_fds=[ours.fileno()]
        )
        assert engine.makefile("rb").read() == b"echo hi\n"
        engine.sendall(frame(1, b"out") + frame(2, b"error"))
    assert shell.communicate(timeout=30) == (b"out", b"error")


def test_over_ssh_output_that_comes_with_the_headers_stays_in_the_socket(monkeypatch):
    monkeypatch.setattr(SshClient, "version", lambda *_, **__: {"ApiVersion": "1.43"})
    engine, ours = socket.socketpair()
    with engine, ours:
        engine.sendall(HEADERS + b"early output")
        channel = SshClient(SimpleNamespace(connect=lambda: ours)).exec_start("call", socket=True)
        engine.shutdown(socket.SHUT_WR)
        assert channel.read(100) == b"early output"

"""Reaches an engine as the docker command does: each connection is `ssh HOST docker system dial-stdio`.

The SDK's own transport starts ssh anew for each request, has no timeouts, and cannot close one direction alone.
"""

import http.client
import io
import re
import shlex
import socket
import subprocess
import threading
from contextlib import ExitStack
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import docker
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool
from urllib3.connection import HTTPConnection

from torchfarm.support.errors import BadInput
from torchfarm.support.log import Ending, logged

# Nobody could answer a prompt for each connection. A host that falls silent is given up after a minute.
_OPTIONS = ("BatchMode=yes", "ConnectTimeout=20", "ServerAliveInterval=15", "ServerAliveCountMax=4")
_FIRST_ANSWER_SECONDS = 30
_IDLE_CONNECTIONS = 8


class SshHost:
    def __init__(self, address: str) -> None:
        self.command = _command_for(address)
        self._last_words = ""
        self._has_failed = threading.Event()

    def connect(self) -> socket.socket:
        """Starts ssh and returns a socket to it. ssh ends when that closes, so it cannot outlive the run."""
        ours, theirs = socket.socketpair()
        with theirs, ExitStack() as stack:
            ending = stack.enter_context(logged(self.command))
            # In a session of its own: after Ctrl-C it still has containers to remove.
            process = subprocess.Popen(
                self.command,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
            log_entry = stack.pop_all()  # it stays open until ssh ends
            threading.Thread(target=self._await, args=(process, ending, log_entry), daemon=True).start()
        return ours

    def complaint(self) -> str:
        self._has_failed.wait(1)  # its words come a moment after it has closed the connection
        return self._last_words or "ssh got no answer"

    def _await(self, process: "subprocess.Popen[bytes]", ending: Ending, log_entry: ExitStack) -> None:
        with log_entry:
            _, errors = process.communicate()
            ending.errors = errors.decode(errors="replace")
            ending.code = process.returncode
        if ending.code:
            self._last_words = ending.errors.strip().rpartition("\n")[2]
            self._has_failed.set()


class SshClient(docker.APIClient):
    def __init__(self, host: SshHost) -> None:
        self._adapter = _Adapter(host)
        # That path is never opened. It tells the SDK that its connections are plain sockets.
        super().__init__("unix:///ssh", timeout=_FIRST_ANSWER_SECONDS)

    def get_adapter(self, url: str) -> HTTPAdapter:
        return self._adapter


class _Response(http.client.HTTPResponse):
    """A response that reads nothing beyond its headers, since the SDK reads a command's output from the socket."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # http.client has no setting for its buffer, so this replaces an attribute that it does not document.
        self.fp = io.BufferedReader(self.fp.detach(), buffer_size=1)


class _Adapter(HTTPAdapter):
    def __init__(self, host: SshHost) -> None:
        class Connection(HTTPConnection):
            response_class = _Response

            def connect(self) -> None:
                self.sock = host.connect()
                self.sock.settimeout(self.timeout)

        super().__init__()
        self.pool = HTTPConnectionPool("localhost", maxsize=_IDLE_CONNECTIONS)
        self.pool.ConnectionCls = Connection

    def get_connection_with_tls_context(self, *_: Any, **__: Any) -> HTTPConnectionPool:
        return self.pool

    def request_url(self, request: Any, proxies: Any) -> str:
        return str(request.path_url)


def _command_for(address: str) -> list[str]:
    refusal = BadInput(f"{address}: is no engine's address. Write ssh://[USER@]HOST[:PORT], and log in with a key.")
    try:
        parts = urlsplit(address)
        port = parts.port
    except ValueError:
        raise refusal from None
    if not parts.hostname or parts.password:
        raise refusal
    command = ["ssh", "-T", *(f"-o{option}" for option in _OPTIONS)]
    if parts.username:
        command += ["-l", unquote(parts.username)]
    if port:
        command += ["-p", str(port)]
    return [*command, "--", _host_as_typed(parts), _remote_command(parts.path)]


def _host_as_typed(parts: SplitResult) -> str:
    """Returns the host with its case, which `hostname` lowers, but which an alias in ssh's settings may need."""
    host_and_port = parts.netloc.rpartition("@")[2]
    return re.sub(r":\d*$", "", host_and_port).strip("[]")


def _remote_command(socket_path: str) -> str:
    command = ["docker"]
    if socket_path.strip("/"):
        command += ["--host", f"unix://{socket_path}"]
    return shlex.join([*command, "system", "dial-stdio"])

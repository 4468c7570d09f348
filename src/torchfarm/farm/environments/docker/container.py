"""A cell's container: no network, no root, limited memory, and a life that ends with the run's."""

import codecs
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from docker.errors import APIError
from docker.types import DeviceRequest, HostConfig

from torchfarm.farm.environments.backend import Job, python_variables
from torchfarm.farm.environments.docker.archives import FolderArchive
from torchfarm.farm.environments.docker.attaching import relay, wants_terminal
from torchfarm.farm.environments.docker.engine import Engine, engine_call
from torchfarm.support.errors import FarmError
from torchfarm.support.files import unpack_tar
from torchfarm.support.processes import stoppable

PREFIX = Path("/opt/python")
_FOLDER = Path("/cell")
_NOBODY = 65534
_PATH = f"{PREFIX}/bin:/usr/local/nvidia/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
_MOST_PROCESSES = 4096


def start(
    engine: Engine, image: str, run: str, memory: int | None, gpus: str | None
) -> AbstractContextManager["Container"]:
    doing = "start a container with a GPU" if gpus else "start a container"
    return started(engine, image, run, f"{_NOBODY}:{_NOBODY}", _host_config(engine, memory, gpus), doing)


@contextmanager
def started(engine: Engine, image: str, run: str, user: str, config: HostConfig, doing: str) -> Iterator["Container"]:
    api = engine.api
    labels = {"torchfarm.owner": engine.owner, "torchfarm.run": run}
    with engine_call(doing):
        # It lives while we hold its input open, so it ends even if we are killed.
        made = api.create_container(
            image, entrypoint=["cat"], stdin_open=True, user=user, labels=labels, host_config=config
        )
        container = Container(engine, made["Id"])
        try:
            lifeline = api.attach_socket(container.id, params={"stdin": 1, "stream": 1})
            api.start(container.id)
        except BaseException:
            container.remove()
            raise
    try:
        with stoppable(container.remove):
            yield container
    finally:
        container.remove()
        lifeline.close()


def _host_config(engine: Engine, memory: int | None, gpus: str | None) -> HostConfig:
    return engine.api.create_host_config(
        network_mode="none",
        mem_limit=memory,
        memswap_limit=memory,
        pids_limit=_MOST_PROCESSES,
        shm_size="2g",
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        init=True,
        auto_remove=True,
        device_requests=_device_requests(gpus),
    )


def _device_requests(gpus: str | None) -> list[DeviceRequest] | None:
    if not gpus:
        return None
    if gpus == "all":
        return [DeviceRequest(capabilities=[["gpu"]], count=-1)]
    return [DeviceRequest(capabilities=[["gpu"]], device_ids=gpus.split(","))]


@dataclass
class Container:
    engine: Engine
    id: str
    has_had_a_job: bool = False

    def run(self, job: Job, on_line: Callable[[str], None]) -> int:
        with engine_call("copy files"):
            self._send(job)
        code = self.execute(["python", *job.arguments], on_line, _variables(job), str(_FOLDER))
        if job.output and code == 0:
            self._fetch(job.output, job.folder)
        return code

    def execute(
        self, command: list[str], on_line: Callable[[str], None], variables: dict[str, str], folder: str = "/"
    ) -> int:
        api = self.engine.api
        with engine_call("run a command", shlex.join(command)) as ending:
            call = api.exec_create(self.id, command, environment={"PATH": _PATH} | variables, workdir=folder)["Id"]
            for line in _lines(api.exec_start(call, stream=True)):
                on_line(line)
            code = ending.code = api.exec_inspect(call)["ExitCode"]
        if code is None:
            raise FarmError("the Docker engine was lost during a command. Restart it, then run again.")
        return int(code)

    def shell(self, job: Job) -> int:
        with engine_call("copy files"):
            self._send(job)
        return self.run_interactively(["bash", *job.arguments], _variables(job), str(_FOLDER))

    def run_interactively(self, command: list[str], variables: dict[str, str], folder: str) -> int:
        """Runs a command with this process's input and output."""
        api = self.engine.api
        terminal = wants_terminal()
        with engine_call("open a shell"):
            call = api.exec_create(self.id, command, environment=variables, workdir=folder, stdin=True, tty=terminal)[
                "Id"
            ]
            channel = api.exec_start(call, tty=terminal, socket=True)
            relay(channel, resize=partial(api.exec_resize, call))
            return int(api.exec_inspect(call)["ExitCode"] or 0)

    def is_intact(self) -> bool:
        return True  # its packages belong to root

    def remove(self) -> None:
        with suppress(FarmError), engine_call("remove a container"):
            try:
                self.engine.api.remove_container(self.id, force=True)
            except APIError:  # it is being removed already
                self.engine.api.wait(self.id, timeout=30, condition="removed")

    def _send(self, job: Job) -> None:
        if self.has_had_a_job:  # its tests must not find the files that the last one's left
            self.execute(["find", str(_FOLDER), "-mindepth", "1", "-delete"], lambda _: None, {})
        self.has_had_a_job = True
        self.engine.api.put_archive(self.id, "/", FolderArchive(job.folder, _FOLDER.name, _NOBODY).stream())

    def _fetch(self, name: str, folder: Path) -> None:
        path = folder / "output.tar"
        with engine_call("copy files"), path.open("wb") as file:
            chunks, _ = self.engine.api.get_archive(self.id, str(_FOLDER / name))
            file.writelines(chunks)
        unpack_tar(path, folder)


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    """Decodes chunks into lines. The last is what follows the final newline, and may be empty."""
    rest = ""
    for text in codecs.iterdecode(chunks, "utf-8", "replace"):
        *lines, rest = (rest + text).split("\n")
        for line in lines:
            yield f"{line}\n"
    yield rest


def _variables(job: Job) -> dict[str, str]:
    path = f"{_FOLDER / job.tools}:{_PATH}" if job.tools else _PATH
    own = {"PATH": path, "HOME": "/tmp", "LANG": "C.UTF-8", "PYTHONPYCACHEPREFIX": "/tmp/bytecode", "TERM": "xterm"}
    return own | python_variables(job, _FOLDER)

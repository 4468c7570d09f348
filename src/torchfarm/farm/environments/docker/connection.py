"""Finds the engine that the docker command would use, and connects to it."""

import os
import shutil
from typing import Any

import docker
from docker.context import ContextAPI
from docker.errors import DockerException

from torchfarm.farm.environments.docker.ssh import SshClient, SshHost
from torchfarm.support.errors import FarmError
from torchfarm.support.log import logged
from torchfarm.support.secrets.credentials import note_server

_FIRST_ANSWER_SECONDS = 10


def named_engine() -> str | None:
    """Returns the variable by which the user chose an engine, with its value, if they did."""
    if address := os.environ.get("DOCKER_HOST"):
        return f"DOCKER_HOST={address}"
    context = os.environ.get("DOCKER_CONTEXT")
    if context and context != "default":
        return f"DOCKER_CONTEXT={context}"
    return None


def is_remote() -> bool:
    """Whether the docker command would reach its engine over the network."""
    try:
        return _address().startswith(("ssh://", "tcp://"))
    except DockerException:
        return False


def connect() -> tuple[docker.APIClient, dict[str, Any]]:
    """Connects to the engine, and returns the client and what the engine says of itself."""
    host = None
    try:
        address = _address()
        note_server(address)
        if address.startswith("ssh://"):
            host = SshHost(address)
        with logged("docker: connect"):
            api = SshClient(host) if host else docker.from_env(timeout=_FIRST_ANSWER_SECONDS).api
            return api, api.info()
    except (DockerException, OSError) as error:
        raise FarmError(_no_answer(host, error)) from None


def _address() -> str:
    if address := os.environ.get("DOCKER_HOST"):
        return address
    name = os.environ.get("DOCKER_CONTEXT") or None
    context = ContextAPI.get_context(name)
    if context:
        return str(context.Host or "")
    if name:
        raise DockerException("there is no such context")
    return ""


def _no_answer(host: SshHost | None, error: Exception) -> str:
    named = named_engine()
    opening = f"no Docker engine answers at {named}" if named else "no Docker engine answers"
    if host:
        words = host.complaint() if shutil.which("ssh") else "ssh is not installed"
        return f"{opening}: {words.rstrip('.')}. Check that `ssh HOST docker version` works without a prompt."
    if named:
        return f"{opening} ({_first_cause(error)}). Start it, or unset that, or use --backend venv."
    return f"{opening}. Install and start Docker, or set DOCKER_HOST."


def _first_cause(error: BaseException) -> str:
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return str(getattr(error, "strerror", None) or error)[:200]

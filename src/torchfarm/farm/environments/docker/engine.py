"""The connection to a Docker engine."""

import os
import platform
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import requests
import urllib3
from docker.errors import APIError, DockerException, NotFound

from torchfarm.facts.dockerfile import DEFAULT_BASE_IMAGE
from torchfarm.farm.environments.docker.archives import FolderArchive
from torchfarm.farm.environments.docker.connection import connect
from torchfarm.farm.environments.docker.layers import place_and_size
from torchfarm.farm.environments.docker.loading import image_archive, loads_single_layers
from torchfarm.support.errors import FarmError
from torchfarm.support.home import Home
from torchfarm.support.log import Ending, logged
from torchfarm.support.secrets.scrub import Scrubber

LOCAL_BASE_IMAGE = "torchfarm-base:bookworm"
_PATIENCE_SECONDS = 1800


@contextmanager
def engine_call(doing: str, details: str = "") -> Iterator[Ending]:
    try:
        with logged(f"docker: {doing} {details}") as ending:
            yield ending
    except APIError as error:
        raise FarmError(f"the Docker engine refused to {doing}: {str(error.explanation).rstrip('.')}.") from None
    except (DockerException, requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError):
        raise FarmError(f"the Docker engine was lost while asked to {doing}. Restart it, then run again.") from None


class Engine:
    def __init__(self, home: Home) -> None:
        self.home = home
        # Images and containers carry the name of the farm that made them, and it touches no others.
        self.repository = f"torchfarm-{home.name}"
        self.owner = f"{home.name}@{socket.gethostname()}"
        self.api, info = connect()
        self.api.timeout = _PATIENCE_SECONDS
        self.memory: int = info["MemTotal"]
        self.loads_single_layers = loads_single_layers(info)
        theirs = info["Architecture"]
        if theirs != platform.machine():
            raise FarmError(f"the Docker engine runs on {theirs}, and locks are for {platform.machine()}. Run there.")

    def base_image(self, wanted: str | None) -> str:
        """Returns the base image's id, and pulls the image only if it is absent."""
        candidates = [wanted] if wanted else [DEFAULT_BASE_IMAGE, LOCAL_BASE_IMAGE]
        for name in candidates:
            if found := self.image_id(name):
                return found
        name = candidates[0]
        with suppress(FarmError), engine_call("pull"):
            self.api.pull(name)
        if found := self.image_id(name):
            return found
        cure = "Make one with `nox -s base_image`, or name one with --base-image."
        raise FarmError(f"the base image {name} cannot be pulled. {cure}")

    def image_id(self, name: str) -> str | None:
        with engine_call(f"find the image {name}"):
            try:
                return str(self.api.inspect_image(name)["Id"])  # type: ignore[no-untyped-call]
            except NotFound:
                return None

    def images(self) -> dict[str, int]:
        """Returns the size of each of this farm's images, by tag. A layer comes before the one that it stands on."""
        with engine_call("list images"):
            listed = self.api.images(self.repository)
        prefix = self.image_name("")
        names = [name for image in listed for name in image["RepoTags"] or ()]
        tags = [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
        return {tag: place_and_size(tag)[1] for tag in sorted(tags, key=place_and_size, reverse=True)}

    def image_name(self, tag: str) -> str:
        return f"{self.repository}:{tag}"

    def build(self, context: Path, parent: str, tag: str) -> None:
        with engine_call("build an image", tag):
            # The host's network, for apt: a bridge often cannot reach a company's mirror.
            events = self.api.build(
                fileobj=FolderArchive(context).stream(consume=True),  # type: ignore[arg-type]
                custom_context=True,
                tag=self.image_name(tag),
                buildargs={"PARENT": parent},
                network_mode="host",
                forcerm=True,
                nocache=True,
                decode=True,
            )
            output = []
            for event in events:
                if line := event.get("stream", "").strip():
                    output.append(line)
                if "error" in event:
                    words = Scrubber({}).log(" ".join([*output[-3:], event["error"]]))[-500:]
                    raise FarmError(f"an image cannot be built: {words}. Check the engine's disk and its network.")

    def load_layer(self, files: FolderArchive, parent: str, tag: str) -> None:
        with engine_call("load an image", tag):
            described = self.api.inspect_image(parent)  # type: ignore[no-untyped-call]
            archive = image_archive(described, files, self.image_name(tag))
            for event in self.api.load_image(archive, quiet=True):  # type: ignore[no-untyped-call]
                if "error" in event:
                    words = Scrubber({}).log(event["error"])
                    raise FarmError(f"an image cannot be loaded: {words}. Check the engine's disk.")

    def remove_image(self, tag: str) -> None:
        """Removes an image, unless a container uses it or another image is built on it."""
        with engine_call("remove an image", tag), suppress(APIError):
            self.api.remove_image(self.image_name(tag), noprune=True)

    def remove_strays(self) -> None:
        """Removes the containers of runs that were killed between creating and starting them."""
        with engine_call("list containers"):
            for container in self.api.containers(all=True, filters={"label": f"torchfarm.owner={self.owner}"}):
                if not os.path.isdir(self.home.runs / container["Labels"]["torchfarm.run"]):
                    with suppress(APIError):
                        self.api.remove_container(container["Id"], force=True)

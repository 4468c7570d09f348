"""A container in which Windows programs run. Unlike a cell's, it has this machine's network and some of its folders."""

import os
import re
import ssl
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from docker.types import HostConfig, Mount

from torchfarm.farm.environments.docker.connection import is_remote
from torchfarm.farm.environments.docker.container import Container, started
from torchfarm.farm.environments.docker.engine import Engine
from torchfarm.farm.environments.wine.channel_relay import relayed_channel
from torchfarm.farm.environments.wine.image import IMAGE, ensure_image
from torchfarm.farm.environments.wine.tools import CHECKOUT, ensure_tools, in_wine
from torchfarm.support.errors import BadInput, FarmError
from torchfarm.support.home import Home

_PASSED_ON = re.compile(
    r"(?i:(https?|no)_proxy)|(UV|PIP)_(DEFAULT_|EXTRA_)?INDEX\w*|UV_(NO_CONFIG|HTTP_\w+)"
    r"|COLUMNS|TERM|WINEDEBUG"
)
_MOST_THREADS = 2048
_CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")
_DLL_OVERRIDES = (
    "winedbg.exe=d",  # a crash must not wait for a debugger
    "winemenubuilder.exe,mscoree,mshtml=d",  # nor the first start for downloads
    "mountmgr.sys=d",  # it would be asked at every stat(), which then takes twice as long
    # The Python's own runtimes are used. Wine's lack functions that torch calls, and crash on its exceptions.
    "ucrtbase,vcruntime140,vcruntime140_1,vcomp140,concrt140=n,b",
    "msvcp140,msvcp140_1,msvcp140_2,msvcp140_atomic_wait=n,b",
)
# The registry is saved only as the server ends, and a container is not given the time for that.
_BOOT = """exec 3>&1 >/tmp/boot.log 2>&1
trap 'tail /tmp/boot.log >&3' EXIT
if [ ! -e "$WINEPREFIX/booted" ]; then
  mkdir -p "$WINEPREFIX"
  timeout 300 wine wineboot --update 3>&-
  wineserver --kill
  wineserver --wait
  touch "$WINEPREFIX/booted"
fi
wineserver --persistent 3>&-
wine wineboot 3>&-"""


@dataclass(frozen=True)
class Wine:
    container: Container
    python: Path
    variables: dict[str, str]

    def command(self, words: Sequence[str]) -> list[str]:
        """The container's command for a Windows one. `cmd` takes one whole line, or nothing for a prompt."""
        match words:
            case ["torchfarm", *arguments]:
                words = ["python", "-m", "torchfarm", *arguments]
            case ["cmd", line]:  # Wine would put backslashes before its quotes
                words = ["python", "-c", "import subprocess as s, sys; sys.exit(s.call(sys.argv[1], shell=True))", line]
        program = in_wine(self.python) if words[0] == "python" else words[0]
        return ["wine", program, *words[1:]]


@contextmanager
def open_wine(folder: Path) -> Iterator[Wine]:
    """Starts a container with Wine, which can change `folder` and read the checkout."""
    if is_remote():
        raise BadInput("Wine's container needs this machine's folders, and so its own engine. Unset DOCKER_HOST.")
    home = Home()
    engine = Engine(home)
    with home.scratch() as scratch, relayed_channel() as channel:
        with ThreadPoolExecutor() as pool:
            image = pool.submit(ensure_image, engine)
            tools = ensure_tools(home, scratch)
            image.result()
        user = f"{os.getuid()}:{os.getgid()}"
        with started(engine, IMAGE, scratch.name, user, _host_config(engine, folder), "start Wine") as container:
            wine = Wine(container, tools / "python.exe", _variables(home, tools) | {"TORCHFARM_CONDA_CHANNEL": channel})
            _boot(wine, home)
            yield wine


def _host_config(engine: Engine, folder: Path) -> HostConfig:
    is_read_only = {CHECKOUT: not CHECKOUT.is_relative_to(folder), folder: False, engine.home.wine: False}
    mounts = [Mount(str(path), str(path), "bind", read_only) for path, read_only in is_read_only.items()]
    if trusted := ssl.get_default_verify_paths().cafile:
        mounts.append(Mount(str(_CERTIFICATES), trusted, "bind", read_only=True))
    return engine.api.create_host_config(
        network_mode="host",
        mounts=mounts,
        pids_limit=_MOST_THREADS,
        security_opt=["no-new-privileges"],
        init=True,
        auto_remove=True,
    )


def _variables(home: Home, tools: Path) -> dict[str, str]:
    variables = {"WINEDEBUG": "-all"} | {name: text for name, text in os.environ.items() if _PASSED_ON.fullmatch(name)}
    if ssl.get_default_verify_paths().cafile:
        variables |= dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT"), in_wine(_CERTIFICATES))
    return variables | {
        "WINEPREFIX": str(home.wine / "prefix"),
        "WINEPATH": ";".join(map(in_wine, (tools, tools / "Scripts"))),
        "WINEDLLOVERRIDES": ";".join(filter(None, [*_DLL_OVERRIDES, os.environ.get("WINEDLLOVERRIDES")])),
        "KMP_AFFINITY": "disabled",  # or Intel's OpenMP aborts on what Wine tells it of the processors
        # On an AMD processor, MKL's own choice of kernels gave torch 2.5 wrong float64 attention.
        "MKL_CBWR": "COMPATIBLE",
        "USER": "farm",
        "HOME": "/tmp",
        "LANG": "C.UTF-8",
    }


def _boot(wine: Wine, home: Home) -> None:
    """Starts Wine's services now. If a command started them, they would keep its output open."""
    lines: list[str] = []
    with home.locked("wine-prefix"):
        if wine.container.execute(["sh", "-ec", _BOOT], lines.append, wine.variables):
            raise FarmError(f"Wine does not start: {''.join(lines).strip()[-500:]}. Remove {home.wine}, and try again.")

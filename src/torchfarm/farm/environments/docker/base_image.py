"""`nox -s base_image -- [MIRROR]`: a base image, where no registry can be reached."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from torchfarm.farm.environments.docker.engine import LOCAL_BASE_IMAGE, Engine, engine_call
from torchfarm.support.errors import FarmError
from torchfarm.support.exit_codes import exit_on_error
from torchfarm.support.home import Home

# Downloads, and what debootstrap copies from this machine.
_LEFT_OUT = (
    "./var/cache/apt/archives/*.deb",
    "./var/lib/apt/lists/*",
    "./etc/resolv.conf",
    "./etc/hostname",
    "./dev/*",
)
# A mirror that serves a snapshot needs these, and apt inside the image must agree with this machine's.
_APT_SETTINGS = ("Acquire::Check-Valid-Until", "Acquire::Check-Date")


def make_base_image(*mirror: str) -> None:
    engine = Engine(Home())
    if engine.image_id(LOCAL_BASE_IMAGE):
        print(f"{LOCAL_BASE_IMAGE} exists. To make it again, remove it with `docker image rm`.")
        return
    make_debian_image(engine, LOCAL_BASE_IMAGE, mirror)
    print(f"Made {LOCAL_BASE_IMAGE}. `torchfarm run` uses it from now on.")


def make_debian_image(engine: Engine, name: str, mirror: Sequence[str] = (), script: str = "true") -> None:
    """Makes an image of the Debian release in the name's tag. `script` runs in the new system, as root."""
    repository, release = name.split(":")
    debootstrap = shutil.which("debootstrap", path=f"{os.environ['PATH']}:/usr/sbin")
    if not debootstrap:
        raise FarmError("debootstrap is missing. Install it (apt install debootstrap).")
    with tempfile.TemporaryDirectory() as folder:
        archive = _archive_of_debian(debootstrap, release, mirror, script, Path(folder))
        with engine_call(f"import {name}"):
            engine.api.import_image_from_file(str(archive), repository, release)
    if not engine.image_id(name):
        raise FarmError(f"the Docker engine did not take {name}. Check its disk.")


def _archive_of_debian(debootstrap: str, release: str, mirror: Sequence[str], script: str, folder: Path) -> Path:
    root = folder / "root"
    archive = folder / "root.tar"
    settings = folder / "99-host"
    settings.write_bytes(_host_apt_settings())
    excludes = [f"--exclude={pattern}" for pattern in _LEFT_OUT]
    steps: list[list[str | Path]] = [
        [debootstrap, "--variant=minbase", release, root, *mirror],
        ["cp", settings, root / "etc/apt/apt.conf.d"],
        ["/usr/sbin/chroot", root, "sh", "-ec", script],
        ["tar", "-C", root, "-cf", archive, *excludes, "."],
    ]
    as_root = ["sudo"] if os.geteuid() else []
    try:
        for step in steps:
            if subprocess.call([*as_root, *step], stdin=subprocess.DEVNULL, stdout=sys.stderr):
                raise FarmError(f"{Path(step[0]).name} failed; its output is above.")
    finally:
        subprocess.call([*as_root, "rm", "-rf", "--one-file-system", root])
    return archive


def _host_apt_settings() -> bytes:
    if not shutil.which("apt-config"):
        return b""
    return subprocess.check_output(["apt-config", "dump", *_APT_SETTINGS])


if __name__ == "__main__":
    with exit_on_error():
        make_base_image(*sys.argv[1:])

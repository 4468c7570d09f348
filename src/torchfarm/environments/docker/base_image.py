"""`python -m torchfarm.environments.docker.base_image [MIRROR]`: a base image, where no registry can be reached."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from torchfarm.environments.docker.engine import LOCAL_BASE_IMAGE, Engine, talking
from torchfarm.errors import FarmError, exit_on_error
from torchfarm.home import Home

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
    debootstrap = shutil.which("debootstrap", path=f"{os.environ['PATH']}:/usr/sbin")
    if not debootstrap:
        raise FarmError("debootstrap is missing. Install it (apt install debootstrap).")
    as_root = ["sudo"] if os.geteuid() else []
    with tempfile.TemporaryDirectory() as name:
        root, archive = Path(name, "root"), Path(name, "root.tar")
        settings = Path(name, "99-host")
        dump = ["apt-config", "dump", *_APT_SETTINGS]
        settings.write_bytes(subprocess.check_output(dump) if shutil.which(dump[0]) else b"")
        steps: list[list[str | Path]] = [
            [debootstrap, "--variant=minbase", LOCAL_BASE_IMAGE.partition(":")[2], root, *mirror],
            ["cp", settings, root / "etc/apt/apt.conf.d"],
            ["tar", "-C", root, "-cf", archive, *(f"--exclude={pattern}" for pattern in _LEFT_OUT), "."],
        ]
        try:
            for step in steps:
                if subprocess.call([*as_root, *step]):
                    raise FarmError(f"{Path(step[0]).name} failed; its output is above.")
        finally:
            subprocess.call([*as_root, "rm", "-rf", "--one-file-system", root])
        with talking("import the base image"):
            engine.api.import_image_from_file(str(archive), *LOCAL_BASE_IMAGE.split(":"))
    if not engine.image_id(LOCAL_BASE_IMAGE):
        raise FarmError("the Docker engine did not take the base image. Check its disk.")
    print(f"Made {LOCAL_BASE_IMAGE}. `torchfarm run` uses it from now on.")


if __name__ == "__main__":
    with exit_on_error():
        make_base_image(*sys.argv[1:])

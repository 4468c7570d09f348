"""What a job needs in order to run on a simulated GPU. The simulator itself is built in the cell, for its torch."""

import shlex
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from torchfarm.facts.gpus.simulated_card import SimulatedCard, sample_card
from torchfarm.farm.resolve.uv import Uv
from torchfarm.support.errors import FarmError
from torchfarm.support.files import digest, temporary_folder
from torchfarm.support.home import Home

FOLDER = "simulator"
"""The simulator's folder inside a job's folder."""
LAUNCHER = ["-m", "torchfarm_cell.simulator", FOLDER]
"""Python's arguments, before the command that is to have the GPU."""

# NVIDIA's own wheels, by the major version of CUDA whose headers they hold. Together they are 8 MB.
HEADER_WHEELS = {
    "11": ["nvidia-cuda-runtime-cu11==11.8.89"],
    "12": ["nvidia-cuda-runtime-cu12==12.8.90"],
    "13": ["nvidia-cuda-runtime==13.2.86", "nvidia-cuda-crt==13.2.86"],
}
_HEADERS = ("*_types.h", "*_runtime_api.h", "cuda.h", "crt/host_defines.h")
_KIB = 2**10


def description(card: SimulatedCard) -> str:
    """Describes a card in the format that the simulator's gpu.c reads."""
    architecture = card.architecture
    fields = (
        architecture.capability,
        architecture.multiprocessors,
        architecture.threads_per_multiprocessor,
        architecture.blocks_per_multiprocessor,
        architecture.shared_kib_per_multiprocessor * _KIB,
        architecture.shared_kib_per_block * _KIB,
        card.memory,
        card.simulated_name,
    )
    return " ".join(map(str, fields))


def choosing(gpu: str) -> dict[str, str]:
    """Returns the environment variables that make a process simulate this architecture."""
    return {"TORCHFARM_SIMULATED_GPU": description(sample_card(gpu))}


def around_bash(arguments: list[str]) -> list[str]:
    """bash's arguments for starting another bash, with these arguments and the GPU."""
    return ["-c", shlex.join(["exec", "python", *LAUNCHER, "bash", *arguments])]


def fetch_headers(uv: Uv, home: Home, scratch: Path) -> Path:
    """Downloads CUDA's headers unless they are cached. Returns a folder with a subfolder for each major version."""
    kept = home.built / f"cuda-headers-{digest(HEADER_WHEELS, _HEADERS)}"
    with home.locked("cuda-headers"):
        if not kept.exists():
            with temporary_folder(scratch) as folder:
                for major, wheels in HEADER_WHEELS.items():
                    _unpack(uv, wheels, folder / major)
                    _copy_headers(folder.glob(f"{major}/nvidia/*/include"), folder / "headers" / major)
                kept.parent.mkdir(exist_ok=True)
                (folder / "headers").rename(kept)
        kept.touch()
    return kept


def _unpack(uv: Uv, wheels: list[str], folder: Path) -> None:
    options = ["--no-deps", "--no-cache", "--python-platform=x86_64-manylinux_2_28", f"--python={sys.executable}"]
    try:
        uv.run("pip", "install", *options, "--target", folder, *wheels)
    except FarmError as error:
        raise FarmError(f"a simulated GPU is built from the headers in {' and '.join(wheels)}, but {error}") from None


def _copy_headers(sources: Iterable[Path], target: Path) -> None:
    (target / "crt").mkdir(parents=True)
    for source in sources:
        for pattern in _HEADERS:
            for header in source.glob(pattern):
                shutil.copyfile(header, target / header.relative_to(source))

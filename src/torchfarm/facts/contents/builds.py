"""A build of torch, the GPUs and drivers that it serves, and what documented.toml says of builds and drivers."""

import functools
import itertools
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchfarm.facts.gpus.architectures import architecture_name
from torchfarm.facts.gpus.makers import Maker

DEFAULT_INDEX = "default"


@dataclass(frozen=True)
class Build:
    torch: str
    """The release, without a label such as +cu126."""
    system: str
    """linux, windows, macos (on Arm) or linux-arm."""
    index: str
    """default, or the name of one of PyTorch's own indexes, such as cu126, cpu, rocm6.4 or xpu."""
    cuda: str | None
    """The version of CUDA. None for a build without it."""
    architectures: tuple[str, ...] | None
    """The code that it has, named as by get_arch_list(): sm_86 is machine code, compute_90 PTX. None if not known."""
    method: Literal["measured", "documented"]
    sources: tuple[str, ...] = ()
    """The documents, for a build that was not measured."""
    cxx11_abi: bool | None = None
    """Whether it uses the C++11 ABI. None if not known, and where the system has only one C++ ABI."""

    @property
    def is_default(self) -> bool:
        return self.index == DEFAULT_INDEX

    @property
    def maker(self) -> Maker | None:
        """The maker of the GPUs that it is built for. None for a CPU build, which is what macOS has."""
        if self.index.startswith("rocm"):
            return "amd"
        if self.index == "xpu":
            return "intel"
        return "nvidia" if self.cuda else None

    @property
    def label(self) -> str:
        """The label after the + in its version on PyTorch's own index, which has the default index's builds too."""
        if not self.is_default:
            return self.index
        if self.cuda:
            return "cu" + self.cuda.replace(".", "")
        return "cpu"

    @property
    def index_url(self) -> str | None:
        return None if self.is_default else index_url(self.index)

    @property
    def oldest_driver(self) -> str | None:
        """The oldest NVIDIA driver that runs it on its system. None without CUDA, or if not known."""
        if not self.cuda:
            return None
        drivers = documents()["drivers"]
        # From CUDA 11 on, one driver serves every version with the same major number.
        major = self.cuda.partition(".")[0]
        by_system: dict[str, str] = drivers.get(self.cuda) or drivers.get(major, {})
        return by_system.get(self.system.removesuffix("-arm"))

    def serves(self, capability: str) -> bool | None:
        """Tells whether it has machine code for a GPU, given as 8.6 or sm_86. None if not known.

        PTX for an older generation does not count: torch itself calls such a GPU incompatible.
        """
        if self.cuda is None:
            return False
        if self.architectures is None:
            return None
        gpu = int(capability.removeprefix("sm_").replace(".", ""))
        return any(_runs_on(code, gpu) for code in self.architectures)

    def code_for(self, capability: str) -> str | None:
        """Names the architecture, as in 8.6, whose machine code it runs on a GPU such as 8.9."""
        gpu = int(capability.replace(".", ""))
        served = [
            int(code[3:].rstrip("af")) for code in self.architectures or () if _runs_on(code, gpu) and "sm_" in code
        ]
        return f"{max(served) / 10:.1f}" if served else None

    def compiles_for(self, capability: str) -> bool | None:
        """Says whether its CUDA is new enough to compile at run time for a GPU, given as 10.3.

        A build for CUDA 12.8 serves that GPU with its code for 10.0, and fails where it compiles a kernel. None without
        CUDA, or if the GPU's first CUDA is not known.
        """
        first = first_support(capability)
        if self.cuda is None or first is None:
            return None
        if not is_at_least(self.cuda, first.cuda):
            return False
        return True if capability in documents()["first-support"] else None

    def runs_with(self, driver: str) -> bool | None:
        """Tells whether a driver, such as 535.104.05 or 535, is new enough. None without CUDA, or if not known."""
        if self.oldest_driver is None or not _numbers(driver):
            return None
        return is_at_least(driver, self.oldest_driver)


class FirstSupport(NamedTuple):
    cuda: str
    driver: str


def index_url(label: str) -> str:
    return f"https://download.pytorch.org/whl/{label}"


@functools.cache
def first_support(capability: str) -> FirstSupport | None:
    """Returns the CUDA and the driver that came with a GPU, given as 12.0. None if older drivers know it too.

    A later GPU of the same generation, such as 8.7, needs at least those of the first.
    """
    rows = documents()["first-support"]
    generation = capability.partition(".")[0]
    row = rows.get(capability) or rows.get(f"{generation}.0")
    return FirstSupport(row["cuda"], documents()["toolkit-drivers"][row["cuda"]]) if row else None


def driver_of_toolkit(cuda: str) -> str | None:
    """Names the branch of the driver that came with a CUDA, given as 12.8."""
    driver: str | None = documents()["toolkit-drivers"].get(cuda)
    return driver


@functools.cache
def oldest_glibc(build: Build) -> str:
    """Returns the oldest glibc for a build, or 0 unless it needs more than the default index's wheel of its release."""
    rows = [row for row in documents()["glibc"] if row["index"] == build.index]
    return next((row["oldest"] for row in rows if build.torch in SpecifierSet(row["torch"])), "0")


@functools.cache
def is_at_least(version: str, oldest: str) -> bool:
    """Compares versions only as far as `version` is given, so 525 is at least 525.60.13."""
    given = _numbers(version)
    return given >= _numbers(oldest)[: len(given)]


def cuda_of_label(label: str) -> str | None:
    """Returns 12.6 for cu126, and None for any other kind of label."""
    found = re.fullmatch(r"cu(\d+)(\d)", label)
    return f"{found[1]}.{found[2]}" if found else None


def documented_builds(measured: Iterable[str]) -> list[Build]:
    """Gives the builds of the measured releases of torch, and of those that documented.toml adds."""
    releases = [Version(release) for release in sorted({*measured, *documents()["unmeasured"]})]
    return [build for row in documents()["builds"] for build in _builds_in(row, releases)]


def _builds_in(row: dict[str, str], known: list[Version]) -> Iterator[Build]:
    releases = map(str, SpecifierSet(row["torch"]).filter(known))
    sources = tuple(documents()["sources"][name] for name in row["from"].split())
    for release, system, index in itertools.product(releases, row["on"].split(), row["index"].split()):
        cuda = row.get("cuda") or cuda_of_label(index)
        yield Build(release, system, index, cuda, _architectures_in(row, cuda), "documented", sources)


def _architectures_in(row: dict[str, str], cuda: str | None) -> tuple[str, ...] | None:
    if cuda is None:
        return ()
    if "gpus" not in row:
        return None
    return tuple(map(architecture_name, row["gpus"].split()))


@functools.cache
def documents() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("documented.toml").read_text("utf-8"))


@functools.cache
def _runs_on(code: str, gpu: int) -> bool:
    """Tells whether machine code runs on a GPU. sm_86 runs on 8.6 and any later 8.x, and sm_90a on 9.0 alone."""
    target = code.partition("_")[2]
    built_for = int(target.rstrip("af"))
    if target.endswith("a"):
        return built_for == gpu
    is_same_major = built_for // 10 == gpu // 10
    return is_same_major and built_for <= gpu


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]

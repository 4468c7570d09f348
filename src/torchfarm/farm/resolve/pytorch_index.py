"""Tells PyTorch's own packages from the copies of ordinary ones that its index holds, often years old."""

import re
from urllib.parse import urlsplit

from packaging.version import Version

from torchfarm.farm.resolve.pages import File

HOST = "download.pytorch.org"
_MIRROR_PATH = re.compile(r"(/|torch[-_])(cpu|cu\d+|rocm[\d.]+|xpu)(/\+?simple)?$")
# These have had builds for one CUDA version with nothing in the version to say so.
_OWN = re.compile(r"torch(vision|audio|text|data|ao|codec|rec|tune)?|(pytorch-)?triton(-.+)?|xformers|fbgemm-gpu.*")
_CUDA_LIBRARY = re.compile(r"(nvidia|cuda)-.+")


def is_official(index: str) -> bool:
    return urlsplit(index).hostname == HOST


def has_builds(files: list[File]) -> bool:
    """Tells whether any file is of a build such as 2.5.1+cpu, or of a nightly."""
    return any(file.version.local or file.version.is_devrelease for file in files)


def is_own(name: str, files: list[File]) -> bool:
    return bool(_OWN.fullmatch(name)) or has_builds(files)


def kept_releases(index: str, files: list[File], originals: list[File]) -> set[Version] | None:
    """Returns the releases that stay with an index with builds of torch, if a later one gives the package's others.

    None means that the package is the index's own.
    """
    if not files or not originals:
        return None
    if not is_official(index) and not _MIRROR_PATH.search(urlsplit(index).path):
        # It may be a company's own index, and a public namesake must never replace one of its packages.
        hashes = {file.sha256 for file in originals if file.sha256}
        only_here = {file.version for file in files if file.sha256 not in hashes}
        return None if max(file.version for file in files) in only_here else only_here
    if _CUDA_LIBRARY.fullmatch(files[0].name):  # torch pins these, at times to a release that is nowhere else
        return set() if {file.version for file in files} <= {file.version for file in originals} else None
    return set()

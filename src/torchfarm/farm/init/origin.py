"""Where this torchfarm came from, so that a noxfile and a workflow can install the same one."""

import json
import re
import shutil
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import quote

from torchfarm.support.processes import run_briefly
from torchfarm.support.requirement_files import local_path


@dataclass(frozen=True)
class Origin:
    here: str
    """A requirement that installs on this machine."""
    anywhere: str | None
    """A requirement that installs in any checkout of the project, if there is one."""


def own_origin(project: Path) -> Origin:
    distribution = metadata.distribution("torchfarm")
    recorded = json.loads(distribution.read_text("direct_url.json") or "{}")
    if not recorded:  # it came from a private index, and on the public one the name could be anybody's
        return Origin(f"torchfarm=={distribution.version}", anywhere=None)
    url = _without_login(recorded["url"])
    vcs = recorded.get("vcs_info")
    here = f"torchfarm @ {url}"
    if vcs:
        here = f"torchfarm @ {vcs['vcs']}+{url}@{vcs['commit_id']}"
    path = local_path(url)
    if path is None:
        return Origin(here, anywhere=here)
    if vcs:  # a repository on this machine
        return Origin(here, anywhere=None)
    project = project.resolve()
    if path.is_file() and path.is_relative_to(project):  # a wheel that is committed with the project
        return Origin(here, anywhere=f"./{path.relative_to(project)}")
    return Origin(here, anywhere=_pushed_commit(path))


def _pushed_commit(checkout: Path) -> str | None:
    if not (checkout / ".git").exists() or not shutil.which("git"):
        return None
    if not _git(checkout, "branch", "--remotes", "--contains=HEAD", "--list", "origin/*"):
        return None
    remote = _git(checkout, "config", "remote.origin.url")
    url = re.sub(r"^(?:ssh://)?git@([\w.-]+)[:/]", r"https://\1/", remote)  # a runner has no key for ssh
    if not url.startswith("https://"):
        return None
    address = quote(_without_login(url), safe=":/%~")
    commit = _git(checkout, "rev-parse", "HEAD")
    return f"torchfarm @ git+{address}@{commit}"


def _git(folder: Path, *arguments: str) -> str:
    return run_briefly(["git", *arguments], folder).stdout.decode().strip()


def _without_login(url: str) -> str:
    return re.sub(r"(https?://)[^/]*@", r"\1", url)

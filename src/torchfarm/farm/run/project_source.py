"""Where the users of a project get it, if the index does not have it."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from packaging.utils import canonicalize_name

from torchfarm.farm.resolve.workspace import Workspace
from torchfarm.farm.run.plan import Step
from torchfarm.farm.suites.repository import git
from torchfarm.support.errors import FarmError

# Results get published, so a login is dropped, and a private server is not named.
_PUBLIC_REMOTE = re.compile(
    r"(?:(?:https|ssh)://)?(?:[^@/]*@)?(github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)[:/]([\w./-]+?)(?:\.git)?/?"
)


def project_source(project: str | None, steps: Sequence[Step], workspace: Workspace) -> str | None:
    """Returns a link from which pip installs the project, or None if its name will do or no link is known."""
    name = canonicalize_name(project or "")
    for step in steps:
        for pin in step.pins:
            if pin.name == name and pin.path:
                link = repository_link(workspace.folder / pin.path)
                return link if link and not _is_on_the_index(name, step, workspace) else None
    return None


def repository_link(folder: Path) -> str | None:
    if not folder.is_dir() or not shutil.which("git"):
        return None
    remote = _PUBLIC_REMOTE.fullmatch(git(folder, "config", "remote.origin.url"))
    if remote is None:
        return None
    link = f"git+https://{remote[1]}/{remote[2]}"
    if inside := git(folder, "rev-parse", "--show-prefix").rstrip("/"):
        link += f"#subdirectory={quote(inside)}"
    return link


def _is_on_the_index(name: str, step: Step, workspace: Workspace) -> bool:
    try:
        return bool(workspace.index(step.cell.block).files(name))
    except FarmError:  # no cell needs that page, so it must not end the run
        return False

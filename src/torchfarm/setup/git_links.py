"""Links to git repositories: the commit that a branch had on the recipe's day, and checking one out."""

import datetime
import os
import re
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from torchfarm.setup.recipe import Recipe
from torchfarm.support.errors import FarmError
from torchfarm.support.files import temporary_folder
from torchfarm.support.processes import capture

IN_PLACE = ("--config-settings=editable_mode=compat", "-e")
"""Options that put the whole checkout on the path, which setuptools no longer does by default."""
_LINK = re.compile(r"git\+(?P<url>(?:https?|ssh|file)://[^/]*/[^@#]+)(?:@(?P<ref>[^#]+))?(?P<fragment>#.*)?")
_ARCHIVE = re.compile(r"^(?P<url>https?://[^/]+/[^/]+/[^/]+)/archive/(?:refs/\w+/)?(?P<ref>[^#]+)\.(?:zip|tar\.gz)$")
"""A pattern for GitHub's download of a branch, which changes as the branch does."""
_COMMIT = re.compile(r"[0-9a-f]{7,40}")
_CLONE_SECONDS = 120


def with_commits_of_its_day(recipe: Recipe, scratch: Path) -> Recipe:
    requirements, built_last = (
        {name: _pinned_to_day(each, recipe.date, scratch) for name, each in group.items()}
        for group in (recipe.requirements, recipe.built_last)
    )
    return replace(recipe, requirements=requirements, built_last=built_last)


def checkout_commands(pinned: str, folder: str) -> list[list[str]]:
    """Gives the commands that put the source of a lock's line into the folder."""
    link = _LINK.search(pinned)
    assert link is not None
    return [["git", "clone", "--", link["url"], folder], ["git", "-C", folder, "checkout", link["ref"]]]


def _pinned_to_day(requirement: Requirement, day: datetime.date, scratch: Path) -> Requirement:
    """Pins a link to the commit of that day. One that cannot be read stays as it is, and uv says why."""
    link = _LINK.fullmatch(_ARCHIVE.sub(r"git+\g<url>@\g<ref>", requirement.url or ""))
    if not link or _COMMIT.fullmatch(link["ref"] or "") or not shutil.which("git"):
        return requirement
    variables = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
    branch = [f"--branch={link['ref']}"] if link["ref"] else []
    clone = ["git", "clone", "--bare", "--filter=tree:0", "--single-branch", *branch, "--", link["url"], "."]
    find = ["git", "--git-dir=.", "rev-list", "-1", "--first-parent", f"--before={day}T23:59:59Z", "HEAD"]
    held = Requirement(str(requirement))
    with temporary_folder(scratch) as folder, suppress(FarmError):
        capture(clone, variables, folder, _CLONE_SECONDS)
        if commit := capture(find, variables, folder).stdout.strip():
            held.url = f"git+{link['url']}@{commit}{link['fragment'] or ''}"
    return held

"""Resolves from uv's cache of files, with the index's pages as they are now.

A published file never changes. But if the index sends no cache headers, as many mirrors do, uv fetches the metadata of
every wheel again, and builds every source archive again, each time it resolves.
"""

import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torchfarm.farm.resolve.uv import RESOLVER_LOG, Uv, without_logging
from torchfarm.farm.resolve.uv_log import consulted_packages, is_complete_offline
from torchfarm.farm.resolve.uv_pages import fetch_pages


def resolve_from_cache(
    uv: Uv, arguments: Sequence[str | Path], target: Sequence[str | Path], current: set[str]
) -> subprocess.CompletedProcess[str] | None:
    """Returns uv's answer, or None if that needs a file which is not cached.

    `target` names the Python. `current` collects the packages whose pages this run has fetched.
    """
    while True:
        answer = replace(uv, log=RESOLVER_LOG).attempt(*arguments, "--offline")
        if not is_complete_offline(answer.stderr):
            return None
        outdated = consulted_packages(answer.stderr) - current
        if not outdated:
            answer.stderr = without_logging(answer.stderr)
            return answer
        if not fetch_pages(uv, outdated, target, uv.folder):
            return None
        current |= outdated

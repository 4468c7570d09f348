"""Turning anyattn on and off for every program of this Python environment."""

from __future__ import annotations

import os
import sys
import sysconfig
from pathlib import Path

from ..options import Options
from .inheritance import SITE_FOLDER


def switch_file() -> Path:
    """The .pth file that turns anyattn on. Python runs its `import` lines at start-up, even under -I."""
    return Path(sysconfig.get_path("purelib"), "anyattn-enabled.pth")


def reads_switch_file() -> bool:
    """Whether this Python runs .pth files. An embedded one does so only if its ._pth file says `import site`."""
    return not (sys.flags.no_site and sys.flags.isolated)


def enable(options: Options) -> None:
    starter = os.path.join(SITE_FOLDER, "sitecustomize.py")
    # pip leaves this file behind when it removes anyattn, so it must then do nothing.
    start = f"runpy.run_path({starter!a})['start']({options.flags()!a})"
    line = f"import os, runpy; os.path.exists({starter!a}) and {start}"
    switch_file().write_text(f"# Remove with: python -m anyattn --disable\n{line}\n", encoding="ascii")


def disable() -> bool:
    """Turn anyattn off for this environment, and return whether it was on."""
    try:
        switch_file().unlink()
    except FileNotFoundError:
        return False
    return True

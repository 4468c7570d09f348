"""Child processes inherit an installation through their environment."""

from __future__ import annotations

import os

from ..changes import Changes
from ..options import Options

FLAGS_VARIABLE = "ANYATTN_FLAGS"
SITE_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")


def pass_to_children(options: Options, changes: Changes) -> None:
    """Have child processes install anyattn, by putting our `sitecustomize` first on their path."""
    # Windows drops a variable whose value is empty.
    changes.set_item(os.environ, FLAGS_VARIABLE, " ".join(["on", *options.flags()]))
    folders = _python_path()
    if folders[:1] != [SITE_FOLDER]:
        os.environ["PYTHONPATH"] = os.pathsep.join([SITE_FOLDER, *folders])
        changes.callback(_leave_python_path)


def _python_path() -> list[str]:
    text = os.environ.get("PYTHONPATH")
    return text.split(os.pathsep) if text else []


def _leave_python_path() -> None:
    """Remove our folder from PYTHONPATH, and keep any that the program has added since."""
    folders = _python_path()
    if SITE_FOLDER in folders:
        folders.remove(SITE_FOLDER)
    if folders:
        os.environ["PYTHONPATH"] = os.pathsep.join(folders)
    else:
        os.environ.pop("PYTHONPATH", None)

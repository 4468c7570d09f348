"""The entries of `packages`, and `${NAME}` in a matrix's settings."""

import os
import re
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from torchfarm.errors import BadInput

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def requirement_line(typed: str, folder: Path) -> str:
    """One line of a requirements file that is read from `folder`. Raises ValueError with words for the user."""
    text = typed.strip()
    if not text or not text.isprintable():
        raise ValueError("a package is one line of text.")
    if found := re.fullmatch(r"(-[rc]) *(.+)|()([^@ ]+\.(?:txt|in))", text):
        path = folder / (found[2] or found[4])
        if not path.is_file():
            raise ValueError(f"there is no file {found[2] or found[4]}. Paths are relative to this file.")
        return f"{found[1] or '-r'} {path.resolve().as_uri()}"
    if found := re.fullmatch(r"(?:-e +)?([./~].*?|[\w-]+/[^@]*?)(\[[\w, .-]*\])?", text):
        path = (folder / Path(found[1]).expanduser()).resolve()
        target = f"{path.as_uri()}{(found[2] or '').replace(' ', '')}"
        if path.suffix == ".whl" and path.is_file():
            return target
        if not any((path / name).is_file() for name in ("pyproject.toml", "setup.py")):
            raise ValueError(f"{found[1]} has no pyproject.toml or setup.py. Paths are relative to this file.")
        # Only as an editable may uv ask a project for its metadata while source builds are off.
        return f"-e {target}"
    try:
        return str(Requirement(text))
    except InvalidRequirement:
        raise ValueError(f"'{text}' is not a requirement (numpy<2), a path (.[test]) or a file (-r dev.txt).") from None


def fill_in(text: str) -> str:
    if missing := [name for name in _VARIABLE.findall(text) if name not in os.environ]:
        raise BadInput(f"the matrix uses ${{{missing[0]}}}, which is not set. Export it.")
    return _VARIABLE.sub(lambda found: os.environ[found[1]], text)


def filled_values(text: str) -> list[str]:
    """What `fill_in` puts in, which may well be secret."""
    return [os.environ.get(name, "") for name in _VARIABLE.findall(text)]

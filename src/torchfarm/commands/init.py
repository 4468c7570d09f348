import json
import re
import tomllib
from importlib import metadata, resources
from pathlib import Path
from typing import Annotated

import typer

from torchfarm.errors import BadInput

_TEMPLATES = {
    "matrix.yaml": "matrix.yaml",
    "noxfile.py": "noxfile.py.txt",
    ".github/workflows/compatibility.yml": "nightly.yml",
}
_TEST_FOLDERS = ("tests", "test", "testing")
_TEST_EXTRAS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = ("requirements.txt", "requirements-test.txt", "requirements-dev.txt")


def init(folder: Annotated[Path, typer.Argument(help="The project's folder.")] = Path()) -> None:
    """Start a matrix in a project: a matrix.yaml, a noxfile and a nightly workflow. Files that exist are kept."""
    from torchfarm.files import write_atomically

    if not folder.is_dir():
        raise BadInput(f"{folder}: is not a folder. Name your project's.")
    requirement = _own_requirement()
    tests = [name for name in _TEST_FOLDERS if any((folder / name).rglob("*test*.py"))]
    values = {"SUITES": tests or ["builtin"], "PACKAGES": _packages(folder), "REQUIREMENT": requirement}
    for name, template in _TEMPLATES.items():
        text = resources.files("torchfarm").joinpath("templates", template).read_text(encoding="utf-8")
        text = re.sub(r"@([A-Z]+)@", lambda found: json.dumps(values[found[1]]), text)
        if not (folder / name).exists():
            write_atomically(folder / name, text)
            print(f"Wrote {folder / name}")
        elif name == "noxfile.py" and "torchfarm" not in (folder / name).read_text("utf-8", "replace"):
            print(f"Kept {folder / name}. For `nox -s matrix`, add this to it:\n\n{text}")
        else:
            print(f"Kept {folder / name}")
    if not tests:
        print("No tests folder was found, so the matrix runs the built-in suites. Name yours under `suites`.")
    if "file://" in requirement:
        print("TORCHFARM in those files is a path on this machine. Make it a URL that your CI can install from.")
    print("Next: add reports/ to .gitignore, and run `torchfarm run`.")


def _packages(folder: Path) -> list[str]:
    path = folder / "pyproject.toml"
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise BadInput(f"{path}: cannot be read ({error}). Mend it.") from None
    if (folder / "setup.py").exists() or "project" in settings or "build-system" in settings:
        extras = settings.get("project", {}).get("optional-dependencies", {})
        return [next((f".[{name}]" for name in _TEST_EXTRAS if name in extras), "."), "numpy"]
    return [*(f"-r {name}" for name in _REQUIREMENTS if (folder / name).exists()), "numpy"]


def _own_requirement() -> str:
    """This same torchfarm, from wherever it was installed."""
    distribution = metadata.distribution("torchfarm")
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if not origin:
        return f"torchfarm=={distribution.version}"
    url = re.sub(r"(https?://)[^/]*@", r"\1", origin["url"])
    vcs = origin.get("vcs_info")
    return f"torchfarm @ {vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else f"torchfarm @ {url}"

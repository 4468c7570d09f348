import json
import re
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
    tests = _test_folders(folder)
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


def _test_folders(folder: Path) -> list[str]:
    """Those at the top, or else those inside the packages."""
    packages = [path.parent for pattern in ("*/__init__.py", "src/*/__init__.py") for path in folder.glob(pattern)]
    for parents in ([folder], sorted(packages)):
        candidates = [parent / name for parent in parents for name in _TEST_FOLDERS]
        if found := [str(path.relative_to(folder)) for path in candidates if any(path.rglob("*test*.py"))]:
            return found
    return []


def _packages(folder: Path) -> list[str]:
    from torchfarm.matrix.requirements import project_settings

    settings = project_settings(folder)
    groups = [f"--group {name}" for name in _TEST_EXTRAS if name in settings.get("dependency-groups", {})][:1]
    files = [f"-r {name}" for name in _REQUIREMENTS if (folder / name).exists()]
    if not ((folder / "setup.py").exists() or "project" in settings or "build-system" in settings):
        return [*files, *groups, "numpy"]
    extras = [*settings.get("project", {}).get("optional-dependencies", {}), *_setup_extras(folder)]
    own = next((f".[{name}]" for name in _TEST_EXTRAS if name in extras), ".")
    for_tests = groups or [file for file in files if own == "." and file != "-r requirements.txt"]
    return [own, *for_tests, "numpy"]


def _setup_extras(folder: Path) -> list[str]:
    """The keys that follow `extras_require`, read without running setup.py."""
    texts = [
        path.read_text("utf-8", "replace") for path in (folder / "setup.py", folder / "setup.cfg") if path.exists()
    ]
    tails = [re.split(r"\}|\n\[", text.partition("extras_require")[2])[0] for text in texts]
    return [name for tail in tails for name in re.findall(r"(\w+)[\"']?\s*[:=]", tail)]


def _own_requirement() -> str:
    """This same torchfarm, from wherever it was installed."""
    distribution = metadata.distribution("torchfarm")
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if not origin:
        return f"torchfarm=={distribution.version}"
    url = re.sub(r"(https?://)[^/]*@", r"\1", origin["url"])
    vcs = origin.get("vcs_info")
    return f"torchfarm @ {vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else f"torchfarm @ {url}"

"""The virtual environment that `setup` makes, and brings in line with each lock."""

import os
import shutil
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from torchfarm.advice.repository.survey import Repository
from torchfarm.farm.resolve.pythons import Python
from torchfarm.setup.git_links import IN_PLACE, checkout_commands
from torchfarm.setup.locking import Lock, Locker
from torchfarm.setup.recipe import Recipe
from torchfarm.support.errors import BadInput, FarmError
from torchfarm.support.files import remove_tree, temporary_folder, write_lines
from torchfarm.support.layout import python_of, site_packages_of
from torchfarm.support.processes import capture

_MARK = "made-by-torchfarm-setup"


def check_replaceable(folder: Path) -> None:
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not is_free and not (folder / _MARK).is_file():
        raise BadInput(f"{folder}: is there already, and torchfarm did not make it. Name another with --venv.")


@dataclass(frozen=True)
class Venv:
    folder: Path
    repository: Repository
    locker: Locker

    @property
    def python(self) -> Path:
        return python_of(self.folder)

    @property
    def bytecode(self) -> Path:
        """The folder that keeps bytecode out of the repository. It outlasts the packages, since compiling is slow."""
        return self.folder / "bytecode"

    def create(self, python: Python, recipe: Recipe) -> None:
        check_replaceable(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / _MARK).touch()
        for path in set(self.folder.iterdir()) - {self.folder / _MARK, self.bytecode}:
            remove_tree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        self.locker.uv(recipe).run(
            "venv", "--allow-existing", "--no-project", "--python", python.executable, self.folder
        )
        # The repository is put on the path, since installing it in place would write into it.
        self._write_path_file(self._roots)

    @property
    def _roots(self) -> list[str]:
        return [str(root) for root in self.repository.import_roots if str(root).isprintable()]

    def _write_path_file(self, lines: list[str]) -> None:
        write_lines(site_packages_of(self.folder) / "torchfarm-setup.pth", lines)

    def install(self, lock: Lock) -> str | None:
        """Makes the venv hold just the lock's packages. Returns uv's errors if that fails."""
        recipe, scratch = lock.recipe, self.locker.folder
        lines = [*lock.lines, *(wheel.write(scratch).as_uri() for wheel in lock.wheels)]
        listed = write_lines(scratch / "locked.txt", lines)
        answer = self.locker.uv(recipe).attempt(
            "pip", "sync", "--python", self.python, listed, *self.locker.options(recipe)
        )
        if answer.returncode:
            return answer.stderr
        if recipe.anyattn is not None:
            enabled = capture([self.python, "-m", "anyattn", *sorted(recipe.anyattn), "--enable"], os.environ, scratch)
            if enabled.returncode:
                raise FarmError(f"anyattn could not be turned on: {enabled.stderr.strip().rpartition(chr(10))[2]}")
        return None

    def install_in_place(self, lock: Lock) -> dict[str, str]:
        """Installs from a checkout each link whose wheel held no code, as `pip install -e` would. Gives their lines."""
        links = dict(line.split(" @ ") for line in lock.lines if " @ git+" in line and "#" not in line)
        installed = metadata.distributions(path=[str(site_packages_of(self.folder))])
        empty = {
            name: links[name]
            for each in installed
            if (name := str(canonicalize_name(each.name))) in links
            and not any(file.suffix in (".py", ".so", ".pyd") for file in each.files or ())
        }
        for name, link in empty.items():
            source = self.folder / "src" / name
            remove_tree(source)
            for command in checkout_commands(link, str(source)):
                capture(command, os.environ, self.folder)
            self.locker.uv(lock.recipe).run("pip", "install", "--python", self.python, "--no-deps", *IN_PLACE, source)
        return empty

    def install_repository(self, recipe: Recipe) -> bool:
        """Installs a copy, for its commands and its metadata. Its modules are still found in the repository first."""
        with temporary_folder(self.locker.folder) as folder:
            copy = self.copy_of(self.repository.folder, folder)
            answer = self.locker.uv(recipe).attempt("pip", "install", "--python", self.python, "--no-deps", copy)
        self._write_path_file([f"import sys; sys.path[:0] = {self._roots!a}"])
        return not answer.returncode

    def copy_of(self, project: Path, folder: Path) -> Path:
        """Copies a project of the repository, since a build writes into its source."""
        ignored = shutil.ignore_patterns(".git", self.folder.name, "*.pt", "*.pth", "*.ckpt", "*.safetensors", "*.bin")
        return shutil.copytree(project, folder / project.name, symlinks=True, ignore=ignored)

    def frozen(self, recipe: Recipe) -> list[str]:
        """Lists what is installed from an index or a link."""
        lines = self.locker.uv(recipe).run("pip", "freeze", "--python", self.python).splitlines()
        return [line for line in lines if " @ file:" not in line]

    def is_consistent(self, recipe: Recipe) -> bool:
        """Tells whether pip's resolver would take these versions together."""
        return not self.locker.uv(recipe).attempt("pip", "check", "--python", self.python).returncode

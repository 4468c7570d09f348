"""Has uv resolve a recipe, and changes the recipe as little as it can where uv refuses."""

import datetime
import re
import subprocess
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchfarm.advice.machine.record import Machine
from torchfarm.advice.planner.releases import without_label
from torchfarm.facts.libraries.catalog import Catalog
from torchfarm.facts.libraries.releases import Release
from torchfarm.facts.modules import distribution_of
from torchfarm.facts.packages import extensions
from torchfarm.facts.stack import TORCH, TORCH_FAMILY
from torchfarm.facts.systems import LINUX
from torchfarm.farm.matrix.requirement_files import FileIndexes
from torchfarm.farm.resolve.uv import Uv, is_trouble, trouble
from torchfarm.setup.cached_resolving import resolve_from_cache
from torchfarm.setup.recipe import Recipe
from torchfarm.setup.wheels import Wheel, anyattn_wheel
from torchfarm.support.errors import TorchfarmError
from torchfarm.support.files import write_lines
from torchfarm.support.text import one_line

_MOST_CHANGES = 60
_NAME = r"(?P<name>[A-Za-z0-9][\w.-]*)"
_TOO_LATE = re.compile(rf"`{_NAME}` was filtered by `exclude-newer")
_FAILED = re.compile(rf"Failed to (?:download and build|build|download) `{_NAME}(?P<link> @)?")
_NOT_FOUND = re.compile(rf"{_NAME}\S* was not found in the|there are no versions of (?P<other>[\w.-]+)")
_NO_WHEEL = re.compile(rf"{_NAME}\S* ha(?:s|ve) no (?:usable wheels|wheels with)|no version of (?P<other>[\w.-]+)")
_REQUIRED = re.compile(rf"you require {_NAME}")
_DEPENDS = re.compile(rf"(?P<asker>[\w.-]+)\S* depends? on {_NAME}(?:{{[^}}]*}})?(?P<range>[<>=!~]\S+)?")
_BUILDS_AGAINST_TORCH = "No module named 'torch'"
_CAUSE = re.compile(r"^\s*(?:[\w.]*(?:Error|Exception)\b.*|(?:fatal|error): .*)", re.MULTILINE)
_COMPILER_ERROR = re.compile(r"[\w.-]+\.(?:cu?|cuh|cc|cpp|h|hpp)[(:]\d[\d:)]* (?:fatal )?error\b.*")


class CannotResolve(TorchfarmError):
    exit_code = 1


@dataclass(frozen=True)
class Lock:
    recipe: Recipe
    """The recipe, with the changes that it took to resolve."""
    versions: Mapping[str, str]
    lines: tuple[str, ...]
    """One pinned requirement for each package."""
    in_place: Mapping[str, str] = field(default_factory=dict)
    """The links whose wheels hold no code, so that they work only from a checkout."""
    compiled: tuple[Wheel, ...] = ()
    """The repository's own extensions, and the packages that were built last."""
    not_compiled: Mapping[str, str] = field(default_factory=dict)
    """The cause for each of the repository's projects whose extensions did not compile."""

    @property
    def wheels(self) -> list[Wheel]:
        """The wheels that no index has."""
        return [*([] if self.recipe.anyattn is None else [anyattn_wheel()]), *self.compiled]


@dataclass(frozen=True)
class Locker:
    folder: Path
    """A scratch folder, so that no setting of the repository's reaches uv."""
    cache: Path
    machine: Machine
    catalog: Catalog
    reaches_pytorch_index: bool = True
    """Whether PyTorch's index is within reach. If not, the default index's same releases are resolved instead."""
    _current_pages: set[str] = field(default_factory=set, compare=False)

    def uv(self, recipe: Recipe) -> Uv:
        url = recipe.build.index_url if recipe.build and self.reaches_pytorch_index else None
        extra = (*filter(None, [url]), *recipe.indexes)
        return Uv(self.folder, self.cache, from_files=FileIndexes(None, extra, recipe.find_links))

    def options(self, recipe: Recipe) -> list[str]:
        """Returns the options that resolving and installing share. Build tools come from the recipe's day too."""
        options = ["--exclude-newer", recipe.date.isoformat(), "--index-strategy", "unsafe-best-match"]
        for name, day in recipe.later.items():
            options += ["--exclude-newer-package", f"{name}={day.isoformat() if day else 'false'}"]
        return options

    def lock(self, recipe: Recipe, python: Path | str) -> Lock:
        """Resolves a recipe, and changes it for as long as uv refuses. `python` builds what has no wheel."""
        for name in self._too_new(recipe):
            recipe = self._from_a_later_day(recipe, name) or recipe
        for _ in range(_MOST_CHANGES):
            answer = self._resolve(recipe, python)
            if not answer.returncode:
                return self._lock_in(answer.stdout, recipe)
            mended = self.mended(recipe, answer.stderr)
            if mended is None and is_trouble(answer.stderr):
                raise trouble(answer.stderr)
            if mended is None:
                break
            recipe = mended
        words = one_line(answer.stderr.partition("error: ")[2], 600)
        raise CannotResolve(f"the requirements cannot be resolved. uv says: {words}")

    def _resolve(self, recipe: Recipe, python: Path | str) -> subprocess.CompletedProcess[str]:
        uv, system = self.uv(recipe), self.machine.system or LINUX
        target: list[str | Path] = [
            "--python-version",
            recipe.python,
            "--python-platform",
            system.uv_platform,
            "--python",
            python,
        ]
        arguments = [*self._arguments(recipe), *target]
        # What a link leads to can change, and uv does not cache that one of several indexes lacks a package.
        if uv.from_files.extra or uv.from_files.find_links or any(each.url for each in recipe.requirements.values()):
            return uv.attempt(*arguments)
        return resolve_from_cache(uv, arguments, target, self._current_pages) or uv.attempt(*arguments)

    def _too_new(self, recipe: Recipe) -> set[str]:
        """Names what the chosen torch requires in a release that came after the day. uv finds only one at a time."""
        return {
            each.name
            for release in self._chosen_releases(recipe)
            if release.package == TORCH and release.date and release.date > recipe.date
            for each in self.catalog.requirements(release).declared
            if each.specifier and not each.marker and each.name not in recipe.later
            if not any(
                other.date and other.date <= recipe.date and other.version in each.specifier
                for other in self.catalog.releases(each.name)
            )
        }

    def _chosen_releases(self, recipe: Recipe) -> list[Release]:
        return [
            each
            for package in filter(self.catalog.is_shipped, recipe.choices)
            for each in self.catalog.releases(package)
            if f"=={each.version}" == recipe.choices[package].allowed.partition("+")[0]
        ]

    def mended(self, recipe: Recipe, log: str) -> Recipe | None:
        """Gives the next smallest change that uv's refusal calls for. None if there is none left."""
        if found := _FAILED.search(log):
            return self._after_a_failed_build(recipe, _name_in(found), bool(found["link"]), log)
        log = " ".join(log.split())
        for found in _TOO_LATE.finditer(log):
            if later := self._from_a_later_day(recipe, _name_in(found)):
                return later
        if found := _NOT_FOUND.search(log):
            return self._without(recipe, _name_in(found), "The package index has no such package.")
        if found := _NO_WHEEL.search(log):
            name = _name_in(found)
            why = f"It has no wheel for Python {recipe.python} on {self.machine.system_title}."
            return (
                self._loosened(recipe, name, why)
                or self._from_a_later_day(recipe, name)
                or self._without(recipe, name, why)
            )
        return self._after_a_conflict(recipe, log)

    def _after_a_conflict(self, recipe: Recipe, log: str) -> Recipe | None:
        required = list(dict.fromkeys(map(_name_in, _REQUIRED.finditer(log))))
        dependencies = list(_DEPENDS.finditer(log))
        # The range that gives way is that of the package which another needs, most often a stale pin.
        for name in (*map(_name_in, dependencies), *reversed(required)):
            askers = [each["asker"] for each in dependencies if _name_in(each) == name]
            others = ", ".join(askers[:1] or [other for other in required if other != name]) or "another package"
            if loosened := self._loosened(recipe, name, f"It contradicts what {others} requires."):
                return loosened
        for each in dependencies:  # what a chosen release asks for outranks what another package does
            if each["asker"] in recipe.choices and each["range"] and _name_in(each) not in recipe.choices:
                return recipe.choosing(_name_in(each), each["range"].rstrip(",."), f"{each['asker']} requires it.")
        return next(filter(None, (self._from_a_later_day(recipe, name) for name in required)), None)

    def _after_a_failed_build(self, recipe: Recipe, name: str, is_a_link: bool, log: str) -> Recipe | None:
        cause = cause_in(log)
        if _BUILDS_AGAINST_TORCH in log and TORCH in recipe.requirements and name not in recipe.built_last:
            return recipe.building_last(recipe.requirements.get(name) or Requirement(name))
        if is_a_link:
            why = f"It could not be fetched or built ({cause})."
            linked = recipe.requirements.get(name)
            if linked and linked.url and _is_well_known(name):
                released = Requirement(str(linked).partition("@")[0])
                return replace(recipe, requirements={**recipe.requirements, name: released}).choosing(name, "", why)
            return self._without(recipe, name, why)
        if is_trouble(log):
            return None
        why = f"It does not build here ({cause})."
        if name not in recipe.wheels_only and any(release.wheels for release in self.catalog.releases(name)):
            recipe = replace(recipe, wheels_only=recipe.wheels_only | {name})
            return self._loosened(recipe, name, why) or recipe
        return (
            self._loosened(recipe, name, why)
            or self._from_a_later_day(recipe, name)
            or self._without(recipe, name, why)
        )

    def _loosened(self, recipe: Recipe, name: str, why: str) -> Recipe | None:
        """Drops the repository's own range. What other packages ask of it still holds."""
        requirement = recipe.requirements.get(name)
        is_limited = any(each.name == name for each in recipe.limits)
        if name in recipe.choices or not ((requirement and requirement.specifier) or is_limited):
            return None
        limits = tuple(each for each in recipe.limits if each.name != name)
        return replace(recipe, limits=limits).choosing(name, "", why)

    def _from_a_later_day(self, recipe: Recipe, name: str) -> Recipe | None:
        """Lets a package come from a later day: a year on or the newest chosen release's, and next time any."""
        if name in recipe.later:
            return replace(recipe, later={**recipe.later, name: None}) if recipe.later[name] else None
        days = [recipe.date + datetime.timedelta(days=365)]
        days += [each.date for each in self._chosen_releases(recipe) if each.date]
        return replace(recipe, later={**recipe.later, name: max(days)})

    def _without(self, recipe: Recipe, name: str, why: str) -> Recipe | None:
        return None if name in (TORCH, *recipe.left_out) else recipe.leaving_out(name, why)

    def _arguments(self, recipe: Recipe) -> list[str | Path]:
        requirements = [self._as_asked(each, recipe) for each in recipe.requirements.values()]
        overrides = [
            name + self._available(choice.allowed) for name, choice in recipe.choices.items() if choice.allowed
        ]
        files = {
            "--overrides": overrides,
            "--constraints": [str(each) for each in recipe.limits if each.name not in recipe.choices],
            "--excludes": [*recipe.left_out, *recipe.built_last],
        }
        arguments: list[str | Path] = ["pip", "compile", write_lines(self.folder / "requirements.in", requirements)]
        for option, lines in files.items():
            if lines:
                arguments += [option, write_lines(self.folder / f"{option.lstrip('-')}.txt", lines)]
        # Compiling one of these takes many minutes, and most often fails.
        compiled = [name for name in self.catalog.shipped if self.catalog.releases(name)[-1].is_compiled]
        for name in (*compiled, *recipe.wheels_only):
            arguments += ["--only-binary", name]
        return [*arguments, *self.options(recipe), "--format", "pylock.toml", "--no-header"]

    def _as_asked(self, requirement: Requirement, recipe: Recipe) -> str:
        if requirement.url:
            return str(requirement)
        extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
        allowed = without_label(requirement.specifier) if requirement.name in TORCH_FAMILY else requirement.specifier
        return f"{requirement.name}{extras}{'' if requirement.name in recipe.choices else allowed}"

    def _available(self, allowed: str) -> str:
        return allowed if self.reaches_pytorch_index else allowed.partition("+")[0]

    def _lock_in(self, pylock: str, recipe: Recipe) -> Lock:
        versions, lines = {}, []
        for package in tomllib.loads(pylock).get("packages", []):
            name = package["name"]
            choice = recipe.choices.get(name)
            is_exact = choice is not None and choice.allowed.startswith("==")
            versions[name] = choice.allowed.removeprefix("==") if choice and is_exact else package.get("version", "")
            if vcs := package.get("vcs"):
                inside = f"#subdirectory={vcs['subdirectory']}" if "subdirectory" in vcs else ""
                lines.append(f"{name} @ git+{vcs['url']}@{vcs['commit-id']}{inside}")
            elif "archive" in package and name in recipe.requirements:
                lines.append(f"{name} @ {recipe.requirements[name].url}")
            else:
                lines.append(f"{name}=={versions[name]}")
        return Lock(recipe, versions, tuple(lines))


def cause_in(log: str) -> str:
    """Gives the line of a failed build or fetch that says most."""
    causes = _COMPILER_ERROR.findall(log)[:1] or [each for each in _CAUSE.findall(log) if "Failed to " not in each]
    lines = [line for line in log.partition("\nhint: ")[0].splitlines() if line.strip()]
    return one_line((causes or lines or [""])[-1].strip().removeprefix("cause: "), 160).rstrip(".:")


def _is_well_known(name: str) -> bool:
    """Tells whether the index's package of this name is the one that everybody means by it."""
    return name not in extensions() and distribution_of(name.replace("-", "_")) == name


def _name_in(found: re.Match[str]) -> str:
    return canonicalize_name(found["name"] or found.groupdict().get("other") or "")

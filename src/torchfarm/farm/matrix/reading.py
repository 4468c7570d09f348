"""Reads matrix.yaml, and refuses what cannot be meant."""

import difflib
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from packaging.utils import InvalidName, canonicalize_name
from packaging.version import Version
from pydantic import BaseModel, BeforeValidator

from torchfarm.facts.gpus.gpu_list import architectures_named, in_order
from torchfarm.facts.stack import STACK
from torchfarm.facts.systems import systems_in_order, systems_named
from torchfarm.farm.matrix.build_constraints import constraint_lines, declared_build_constraints
from torchfarm.farm.matrix.records import Axes, Block, Isolation, Matrix, Rule
from torchfarm.farm.matrix.requirements import requirement_lines
from torchfarm.farm.matrix.values import LATER_PYTHONS, PYTHONS, Value, expand_range, parse_value, series_of
from torchfarm.support import bundled
from torchfarm.support.errors import suggestion
from torchfarm.support.secrets.credentials import note_arguments, note_env, note_server, note_variables
from torchfarm.support.yaml import Place, YamlFile, as_list, read_yaml

VERSION = 1
BUILT_IN = "builtin"
MAIN_AXES = ("python", *STACK)
# Real packages whose names are a slip of the finger away from one of our keys.
_LOOK_ALIKES = (
    "cython",
    "ipython",
    "bpython",
    "torchx",
    "qtorch",
    "tritonx",
    "packaging",
    "transformers",
    "names",
    "envs",
)

Parsed = TypeVar("Parsed")
Texts = Annotated[list[str], BeforeValidator(as_list)]


def _as_arguments(value: Any) -> Any:
    """Splits a text into arguments as a shell would, and leaves a list alone."""
    return shlex.split(value) if isinstance(value, str) else value


class _Settings(BaseModel):
    """What the whole matrix and one block can both set."""

    packages: Texts = []
    build_constraints: Texts = []
    indexes: Texts = []
    env: dict[str, str] = {}
    simulate_gpus: Texts = []
    resolve_for: Texts = []
    cpu: bool = True
    gpu_args: Annotated[list[str], BeforeValidator(_as_arguments)] = []


class _Top(_Settings):
    version: int = VERSION
    suites: Texts = [BUILT_IN]
    files: Texts = []
    leave_out: Texts = []
    isolation: Isolation = "session"
    record_contents: bool = False
    profiles: Any
    exclude: Annotated[list[Any], BeforeValidator(as_list)] = []


class _Options(_Settings):
    name: str | None = None
    force: bool = False
    prerelease: bool = False
    from_source: Texts = []
    as_of: str | None = None


def read_matrix(path: Path | None) -> Matrix:
    """Reads a matrix. Without a path, that is matrix.yaml in the current folder, or else the built-in one."""
    path = path or _default_path()
    return _MatrixReader(read_yaml(path), path.resolve().parent).matrix()


def _default_path() -> Path:
    for path in (Path("matrix.yaml"), Path("matrix.yml")):
        if path.exists():
            return path
    return bundled.MATRIX


class _MatrixReader:
    def __init__(self, document: YamlFile, folder: Path) -> None:
        self.document = document
        self.error = document.error
        self.folder = folder

    def matrix(self) -> Matrix:
        self._refuse_another_version()
        top = self.document.validate(_Top, self.document.data)
        profiles = self._profiles(top)
        exclude = self._rules(top.exclude, profiles)
        suites = self._each(top.suites or [BUILT_IN], ("suites",), self._suite_folder)
        return Matrix(
            document=self.document,
            folder=self.folder,
            suites=list(dict.fromkeys(suites)),
            files=self._each(top.files, ("files",), self._existing),
            leave_out=self._each_expanded(top.leave_out, ("leave_out",), self._matching),
            profiles=profiles,
            exclude=exclude,
            isolation=top.isolation,
            record_contents=top.record_contents,
        )

    def _refuse_another_version(self) -> None:
        data = self.document.data
        if not isinstance(data, dict) or "version" not in data:
            return
        if data["version"] not in (f"{VERSION}", f"{VERSION}.0"):
            raise self.error(("version",), f"this release reads version {VERSION}. Write that, or upgrade torchfarm.")

    def _each(self, texts: list[Any], place: Place, parse: Callable[[str], Parsed]) -> list[Parsed]:
        """Parses each text, and adds its place in the file to any ValueError that `parse` raises."""
        parsed = []
        for number, text in enumerate(texts):
            try:
                if not isinstance(text, str):
                    raise ValueError("expected one value or a list of values.")
                parsed.append(parse(text))
            except ValueError as error:
                raise self.error((*place, number), str(error)) from None
            except OSError as error:
                raise self.error((*place, number), f"cannot be read ({error.strerror}). Check the path.") from None
        return parsed

    def _each_expanded(self, texts: list[Any], place: Place, expand: Callable[[str], Iterable[Parsed]]) -> list[Parsed]:
        """Parses texts that may each stand for several things, as a group of packages or a range of Pythons does."""
        return [parsed for group in self._each(texts, place, expand) for parsed in group]

    def _existing(self, text: str) -> Path:
        path = (self.folder / os.path.expanduser(text)).resolve()
        if not path.exists():
            raise ValueError(f"there is no {text}. Paths are relative to this file.")
        return path

    def _matching(self, text: str) -> list[Path]:
        """Returns the path as it is typed, which need not exist, and all that it matches as a glob pattern."""
        paths = [self.folder / text]
        if re.search(r"[*?[]", text):
            paths += self.folder.glob(os.path.relpath(paths[0], self.folder))
        return [Path(os.path.normpath(path)) for path in paths]

    def _suite_folder(self, text: str) -> Path:
        path = bundled.SUITES if text == BUILT_IN else self._existing(text)
        if not path.is_dir():
            raise ValueError(f"{text} is a file. Name the folder that holds the tests.")
        return path

    def _settings(self, typed: _Settings, place: Place) -> _Settings:
        """Checks the settings, and returns them in their normal form."""
        self._check_env(typed.env, (*place, "env"))
        read_packages = partial(requirement_lines, folder=self.folder)
        packages = self._each_expanded(typed.packages, (*place, "packages"), read_packages)
        indexes = self._each(typed.indexes, (*place, "indexes"), _index_address)
        gpus = self._each_expanded(typed.simulate_gpus, (*place, "simulate_gpus"), architectures_named)
        systems = self._each_expanded(typed.resolve_for, (*place, "resolve_for"), systems_named)
        read_constraints = partial(constraint_lines, folder=self.folder)
        constraints = self._each_expanded(typed.build_constraints, (*place, "build_constraints"), read_constraints)
        note_arguments(typed.gpu_args)
        return _Settings(
            packages=packages,
            build_constraints=[*constraints, *declared_build_constraints(packages, self.folder)],
            indexes=indexes,
            env=typed.env,
            simulate_gpus=list(in_order(gpus)),
            resolve_for=list(systems_in_order(systems)),
            cpu=typed.cpu,
            gpu_args=typed.gpu_args,
        )

    def _check_env(self, env: dict[str, str], place: Place) -> None:
        for name, value in env.items():
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or "\0" in value:
                cure = " Put a colon and a space after the name." if re.search("[:= ]", name) else ""
                raise self.error((*place, name), f"expected NAME: text, with letters, digits and _ in the name.{cure}")
            note_env(name, value)

    def _profiles(self, top: _Top) -> dict[str, list[Block]]:
        if not isinstance(top.profiles, dict) or not top.profiles:
            raise self.error(("profiles",), "give each profile a name and a list of blocks, as in `default: [...]`.")
        common = self._settings(top, ())
        return {name: self._profile(blocks, ("profiles", name), common) for name, blocks in top.profiles.items()}

    def _profile(self, blocks: Any, place: Place, common: _Settings) -> list[Block]:
        if not blocks:
            raise self.error(place, 'has no blocks. Add one, as in `- {python: "3.12", torch: latest}`.')
        if isinstance(blocks, dict):
            return [self._block(blocks, place, common)]
        return [self._block(block, (*place, number), common) for number, block in enumerate(as_list(blocks))]

    def _block(self, data: Any, place: Place, common: _Settings) -> Block:
        """Reads a block. A key is an option if there is one of that name, and else an axis."""
        given_options = {}
        axis_keys = {}
        for name, typed in self._keys(data, place).items():
            if _as_field(name) in _Options.model_fields:
                given_options[_as_field(name)] = data[typed]
            else:
                axis_keys[name] = typed
        options = self.document.validate(_Options, given_options, place)
        own = self._settings(options, place)
        # A block's list of these replaces the matrix's, even if it is empty.
        gpus = own.simulate_gpus if "simulate_gpus" in given_options else common.simulate_gpus
        systems = own.resolve_for if "resolve_for" in given_options else common.resolve_for
        return Block(
            place=place,
            axes=self._axes(data, axis_keys, place),
            name=self._block_name(options.name, (*place, "name")),
            force=options.force,
            prerelease=options.prerelease,
            as_of=self._as_of(options.as_of, (*place, "as_of")),
            from_source=sorted(self._each(options.from_source, (*place, "from_source"), _buildable)),
            packages=[*common.packages, *own.packages],
            indexes=[*own.indexes, *common.indexes],
            env=common.env | own.env,
            simulate_gpus=tuple(gpus),
            resolve_for=tuple(systems),
            build_constraints=tuple(sorted({*common.build_constraints, *own.build_constraints})),
            cpu=own.cpu if "cpu" in given_options else common.cpu,
            gpu_args=tuple(own.gpu_args if "gpu_args" in given_options else common.gpu_args),
        )

    def _axes(self, data: dict[str, Any], keys: dict[str, str], place: Place) -> Axes:
        """Reads a block's axes in the order of a cell's id, whatever the file's order is."""
        our_python = f"{sys.version_info.major}.{sys.version_info.minor}"
        axes = {"python": [Value("series", our_python)]}
        for name, typed in keys.items():
            self._refuse_misspelling(name, (*place, typed))
            axes[name] = self._values(name, data[typed], (*place, typed))
        main = [name for name in MAIN_AXES if name in axes]
        others = sorted(axes.keys() - MAIN_AXES)
        return {name: axes[name] for name in main + others}

    def _block_name(self, name: str | None, place: Place) -> str | None:
        if name is not None and not re.fullmatch(r"[\w.+-]{1,40}", name, re.ASCII):
            raise self.error(place, "a name is up to 40 letters, digits, dots and dashes.")
        return name

    def _as_of(self, text: str | None, place: Place) -> date | None:
        days = self._each(as_list(text), place, _day)
        return days[0] if days else None

    def _keys(self, data: Any, place: Place) -> dict[str, str]:
        """Returns each key as it was typed, by its normal form."""
        if not isinstance(data, dict) or not data:
            raise self.error(place, 'expected `name: version` pairs, as in `{python: "3.12", torch: "2.5"}`.')
        keys: dict[str, str] = {}
        for typed in data:
            (name,) = self._each([typed], (*place, typed), _package_name)
            if name in keys:
                raise self.error((*place, typed), f"duplicate key: '{typed}' is '{keys[name]}'. Keep one of them.")
            keys[name] = typed
        return keys

    def _refuse_misspelling(self, name: str, place: Place) -> None:
        key = _as_field(name)
        if key in _Top.model_fields:
            raise self.error(place, f"'{key}' belongs at the top of the file, not in a block. Remove its indentation.")
        if meant := _key_meant_by(name):
            raise self.error(place, f"unknown key '{name}'. Did you mean '{meant}'?")

    def _values(self, name: str, data: Any, place: Place) -> list[Value]:
        if not data:
            raise self.error(place, "has no value. Give a version, latest, auto or none.")
        if name == "python":
            values = self._each_expanded(as_list(data), place, _pythons)
        else:
            values = self._each(as_list(data), place, parse_value)
        if name == "pytest" and Value("none", "none") in values:
            raise self.error(place, "every cell needs pytest. Give a version from 7 on.")
        return list(dict.fromkeys(values))

    def _rules(self, entries: list[Any], profiles: dict[str, list[Block]]) -> list[Rule]:
        axes = {name for blocks in profiles.values() for block in blocks for name in block.axes}
        return [self._rule(entry, ("exclude", number), axes) for number, entry in enumerate(entries)]

    def _rule(self, data: Any, place: Place, axes: set[str]) -> Rule:
        rule = {}
        for name, typed in self._keys(data, place).items():
            if name not in axes and name not in MAIN_AXES:
                raise self.error((*place, typed), f"no block has the axis '{typed}'. {suggestion(name, sorted(axes))}")
            texts = as_list(data[typed]) or [""]  # so that no value is refused as a bad one
            rule[name] = self._each(texts, (*place, typed), parse_value)
        return rule


def _key_meant_by(name: str) -> str | None:
    """Returns the key of which this name is a misspelling, or None if it may well be a package."""
    if name in MAIN_AXES or name in _LOOK_ALIKES:
        return None
    stem = re.sub(r"^py(?=torch(-versions?)?$)|-versions?$", "", name)  # as CI matrices name them
    nearest = difflib.get_close_matches(stem, [*MAIN_AXES, *_Options.model_fields], n=1, cutoff=0.8)
    if nearest and _is_slip(stem, nearest[0]):
        return nearest[0]
    return None


def _is_slip(typed: str, meant: str) -> bool:
    """Tells a typo from a package that is named after what it extends, as torchrl and botorch are."""
    extra_letters = abs(len(typed) - len(meant))
    if meant in MAIN_AXES and meant in typed:
        return extra_letters <= 1
    return extra_letters <= 2


def _as_field(name: str) -> str:
    return name.replace("-", "_")


def _package_name(text: str) -> str:
    try:
        return canonicalize_name(text.strip(), validate=True)
    except InvalidName:
        hint = " Put a space after the colon." if ":" in text else " Write `name: version`."
        raise ValueError(f"'{text}' is not a package name.{hint}") from None


def _buildable(text: str) -> str:
    if text.lower() in ("true", "false", "yes", "no"):
        raise ValueError("list the packages that may be built, as in `from_source: [xformers]`.")
    return _package_name(text)


def _pythons(text: str) -> list[Value]:
    value = parse_value(text)
    if value.kind in ("latest", "auto") or value.text == "3":
        return [Value("series", str(PYTHONS[-1]))]
    if value.kind == "range":
        if pythons := expand_range(value, PYTHONS) or expand_range(value, LATER_PYTHONS)[:1]:
            return pythons
    elif re.fullmatch(r"3\.\d+(\.\d+)?", value.text):
        series = Version(series_of(Version(value.text)))
        if series in PYTHONS or series in LATER_PYTHONS:
            return [value]
    hint = " Did you mean 3.10?" if value.text == "3.1" else " Write one such as 3.12."
    raise ValueError(f"'{text}' is not a Python from {PYTHONS[0]} on.{hint}")


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise ValueError(f"'{text}' is not a date. Write year-month-day, as in 2022-08-06.") from None


def _index_address(text: str) -> str:
    if not re.fullmatch(r"(?:[\w-]+=)?(?:https?://|file://|\$\{)\S+", text.strip()):
        raise ValueError("an index is an address that starts with https://, http:// or file://, without spaces.")
    note_variables(text)
    note_server(text.strip())
    return text.strip()

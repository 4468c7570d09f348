"""Which indexes uv would use, so that we read the same ones."""

import os
import re
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from torchfarm.farm.resolve.uv import Uv
from torchfarm.support.errors import BadInput
from torchfarm.support.files import digest
from torchfarm.support.secrets.scrub import Scrubber

Config = dict[str, Any]
"""The contents of a uv.toml, or of `[tool.uv]`."""


@dataclass(frozen=True)
class IndexSettings:
    indexes: list[str]
    """The indexes' addresses, in the order of priority."""
    find_links: list[str]
    logins: dict[str, tuple[str, str]]
    """The logins from UV_INDEX_<NAME>_USERNAME and _PASSWORD, by index."""
    first_only: bool
    """Whether a package comes only from the first index that has it."""
    digest: str
    """The digest of every setting that could change a resolution."""
    ignoring_403: frozenset[str] = frozenset()
    """The indexes whose `ignore-error-codes` have 403."""


def read_settings(uv: Uv) -> IndexSettings:
    emitted = _emitted_options(uv)
    variables = uv.variables
    uv_variables = {name: value for name, value in variables.items() if name.startswith("UV_")}
    del uv_variables["UV_CACHE_DIR"]  # so that locks outlast a move of the home
    configs = _configs(uv.folder)
    indexes = _addresses("extra-index-url", emitted, uv.folder) + _addresses("index-url", emitted, uv.folder)
    return IndexSettings(
        indexes=[address.rstrip("/") for address in indexes],
        find_links=_addresses("find-links", emitted, uv.folder),
        logins=_logins(configs, variables),
        first_only=_index_strategy(configs, variables) == "first-index",
        digest=digest(emitted, configs, uv_variables),
        ignoring_403=frozenset(_ignoring_403(configs)),
    )


def _emitted_options(uv: Uv) -> str:
    """Has uv resolve nothing, and returns the indexes that it would have used, as requirements file lines."""
    emit = ["--emit-index-url", "--emit-find-links", "--no-header", "--python", sys.executable]
    answer = uv.attempt("pip", "compile", "-", *emit)
    if answer.returncode:
        raise _refusal(answer.stderr)
    return answer.stdout


def _refusal(log: str) -> BadInput:
    error = log.split("error: ", 1)[-1].strip()
    first_line = error.partition("\n")[0]  # the others may quote a password
    words = Scrubber({}).error(first_line)[:200]
    cure = "In a password, write / as %2F, # as %23 and ? as %3F." if "@" in words else "Mend them."
    return BadInput(f"uv refuses its settings: {words}. {cure}")


def _addresses(option: str, emitted: str, folder: Path) -> list[str]:
    written = re.findall(rf"^--{option} (.+)", emitted, re.MULTILINE)
    return [text if "://" in text else (folder / text).as_uri() for text in written]


def _logins(configs: list[Config], variables: dict[str, str]) -> dict[str, tuple[str, str]]:
    logins = {}
    for name, address in _named_indexes(configs, variables):
        prefix = "UV_INDEX_" + re.sub("[^A-Z0-9]", "_", name.upper())
        username = os.environ.get(f"{prefix}_USERNAME", "")
        password = os.environ.get(f"{prefix}_PASSWORD", "")
        if username or password:
            logins[address.rstrip("/")] = username, password
    return logins


def _named_indexes(configs: list[Config], variables: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yields the name and the address of each index in uv's settings and variables."""
    for index in _index_tables(configs):
        yield index.get("name", ""), index.get("url", "")
    for variable in ("UV_INDEX", "UV_DEFAULT_INDEX"):
        yield from re.findall(r"(?:^| )([\w.-]+)=(\S+)", variables.get(variable, ""))


def _index_strategy(configs: list[Config], variables: dict[str, str]) -> object:
    chosen = [variables.get("UV_INDEX_STRATEGY"), *(config.get("index-strategy") for config in configs)]
    return next(filter(None, chosen), "first-index")


def _ignoring_403(configs: list[Config]) -> Iterator[str]:
    for index in _index_tables(configs):
        codes = index.get("ignore-error-codes")
        if isinstance(codes, list) and 403 in codes:
            yield index.get("url", "").rstrip("/")


def _configs(folder: Path) -> list[Config]:
    configs = []
    for path in _config_paths(folder):
        if not path.is_file():
            continue
        try:
            config = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except ValueError:  # uv passes over a broken pyproject.toml too
            continue
        if path.name == "pyproject.toml":
            tools = _table(config.get("tool"))
            config = _table(tools.get("uv"))
        configs.append(config)
    return configs


def _config_paths(folder: Path) -> Iterator[Path]:
    """Yields the paths of uv's settings, in the order of priority."""
    for place in (folder, *folder.parents):
        yield place / "uv.toml"
        yield place / "pyproject.toml"
    yield Path(os.environ.get("UV_CONFIG_FILE") or user_config_path("uv") / "uv.toml")
    yield Path("/etc/uv/uv.toml")


def _index_tables(configs: list[Config]) -> Iterator[dict[str, Any]]:
    for config in configs:
        tables = config.get("index")
        if isinstance(tables, list):
            yield from map(_table, tables)


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}

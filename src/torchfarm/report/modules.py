"""`python -m torchfarm.report.modules RANKING PIGAR WORDS`: writes facts/modules.txt.

RANKING has a distribution's name on each line, the most downloaded first. PIGAR is a wheel of pigar, whose database has
the top-level modules of each distribution, read from its files. WORDS is an English word list, such as Debian's
wamerican. modules.toml has the corrections.
"""

import argparse
import contextlib
import sqlite3
import tempfile
import tomllib
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from torchfarm.facts.modules import MODULES_FILE
from torchfarm.facts.packages import extensions
from torchfarm.facts.stdlib import stdlib_presence
from torchfarm.support.files import write_atomically

_HEADER = (
    "# Written by torchfarm.report.modules, from the database of https://github.com/damnever/pigar (BSD-3-Clause)",
    "# and a ranking by downloads. A module that stands alone has its distribution's name.",
)
_MOST_USED = 3000
_CROWDED = 14
"""The number of distributions from which on a name, such as `utils`, counts as one that projects have too."""


def modules_in(wheel: Path) -> dict[str, list[str]]:
    """Gives the top-level modules of each distribution in pigar's database."""
    query = "SELECT d.name, m.name FROM distributions d JOIN top_level_module_names m ON m.distribution_id = d.id"
    modules: dict[str, list[str]] = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        zipfile.ZipFile(wheel) as archive,
        contextlib.closing(sqlite3.connect(archive.extract("pigar/.db.sqlite3", folder))) as database,
    ):
        for distribution, module in database.execute(query):
            if module.isidentifier() and not module.startswith("_"):
                modules.setdefault(canonicalize_name(distribution), []).append(module)
    return modules


def providers(
    ranking: Sequence[str], modules: Mapping[str, list[str]], words: set[str], corrections: dict[str, Any]
) -> dict[str, str]:
    """Gives each module to the most downloaded distribution that has a claim to it."""
    namespaces, of_our_field = corrections["namespaces"].split(), corrections["of-our-field"].split()
    unclaimed = {*corrections["ambiguous"].split(), *namespaces}
    well_known = {*ranking[:_MOST_USED], *of_our_field}
    crowds = Counter(module for its_modules in modules.values() for module in its_modules)
    everyday = words | {module for module, count in crowds.items() if count >= _CROWDED}
    chosen: dict[str, str] = dict(corrections["provided"])
    for distribution in [*ranking, *of_our_field]:
        if distribution in extensions() and not extensions()[distribution].on_index:
            continue
        its_modules = modules.get(distribution, [])
        for module in _claims(distribution, its_modules, distribution in well_known, everyday):
            if module not in unclaimed and stdlib_presence(module) is None:
                chosen.setdefault(module, distribution)
        namespace, _, rest = distribution.partition("-")
        if rest and namespace in namespaces and namespace in its_modules:
            # The name does not tell google.cloud.storage from google.api_core, and only one of the two can be imported.
            for inner in (rest.replace("-", "."), rest.replace("-", "_")):
                chosen.setdefault(f"{namespace}.{inner}", distribution)
    return chosen


def _claims(distribution: str, modules: list[str], is_well_known: bool, everyday: set[str]) -> Iterator[str]:
    """Yields the modules that are likely to mean this distribution: those with two of three signs.

    Many wheels hold a stray `tests` or `docs`, and nearly every word is the name of some little-known distribution.
    """
    for module in modules:
        is_its_own = len(modules) == 1 or module.replace("_", "").lower() in distribution.replace("-", "")
        if sum([is_its_own, is_well_known, module not in everyday]) >= 2:
            yield module


def as_text(chosen: Mapping[str, str]) -> str:
    lines = [
        module if canonicalize_name(module) == distribution else f"{module} {distribution}"
        for module, distribution in sorted(chosen.items())
    ]
    return "\n".join([*_HEADER, *lines, ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ranking", type=Path)
    parser.add_argument("pigar", type=Path)
    parser.add_argument("words", type=Path)
    options = parser.parse_args()
    ranking = [canonicalize_name(name) for name in options.ranking.read_text("utf-8-sig").split()]
    corrections = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    words = set(options.words.read_text("utf-8-sig").split())
    write_atomically(MODULES_FILE, as_text(providers(ranking, modules_in(options.pigar), words, corrections)))


if __name__ == "__main__":
    main()

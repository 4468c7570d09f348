"""What provides a module that cannot be found at all: a distribution, another Python, or the project itself."""

import re
from dataclasses import replace
from datetime import date
from functools import partial

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchfarm.advice.constraints import ANY, PYTHON, Constraints, require, with_anyattn
from torchfarm.advice.planner.builds import their_build
from torchfarm.advice.planner.releases import allows
from torchfarm.advice.rules.lookup import ErrorContext, Explanation
from torchfarm.advice.rules.missing import Missing
from torchfarm.advice.rules.origins import asker_of, by_what_is_imported, known_distribution
from torchfarm.advice.rules.ranges import is_in, moves_of_asker, spans
from torchfarm.facts.libraries.features import Module
from torchfarm.facts.packages import Extension, backport, extensions
from torchfarm.facts.results.version_order import series, version_key
from torchfarm.facts.stack import TORCH, XFORMERS
from torchfarm.facts.stdlib import stdlib_presence

STAND_INS = {XFORMERS: with_anyattn(), "flash-attn": with_anyattn("--flash-attn")}


def absent_module(context: ErrorContext) -> Explanation | None:
    module = context.groups["module"]
    asker = asker_of(module, context)
    if in_python := stdlib_presence(module):
        return in_the_standard_library(Missing(module, in_python, asker, context), None)
    imported = re.search(rf"(?:from|import) ({re.escape(module)}\b[\w.]*)(?: import \(? ?(\w+))?", context.entry.source)
    path, name = imported.groups() if imported else (module, None)
    by_name = canonicalize_name(module)
    package = by_name if by_name in extensions() else known_distribution(path, context)
    package = package or by_what_is_imported(path, name, context)
    if package is None:
        return Explanation("module-unknown", {"asker": asker.title})
    return absent_package(package, context)


def absent_distribution(context: ErrorContext) -> Explanation | None:
    """Explains an absent package, which the message names as an installer does or as it is imported."""
    name = context.groups["package"].replace("PyTorch", TORCH)
    package = known_distribution(name.replace("-", "_"), context) or known_distribution(name.lower(), context)
    # Prose may have any word there, and a name with a hyphen is none.
    if package is None and "prose" in context.groups and "-" not in name:
        return None
    return absent_package(package or canonicalize_name(name), context)


def absent_package(package: str, context: ErrorContext) -> Explanation:
    machine = context.machine
    values = {"package": package, "listed": f"{package} {machine.packages.get(package, '')}"}
    span = _span_with_module(package, context)
    theirs = machine.release_of(package)
    if theirs and allows(span, theirs):
        return Explanation("package-of-another-python", values)
    known = extensions().get(package)
    if package == TORCH:
        return Explanation(None, values, cures=(require(TORCH) & Constraints(verified=True),))
    if known and known.kind != "kernels" and not known.pins_torch:
        return _absent_extension(package, known, values, context)
    stand_in = [STAND_INS[package]] if package in STAND_INS else []
    is_dropped = any(limit.operator == "<" for limit in span)
    case = "module-dropped" if is_dropped else None
    return Explanation(case, values | {"range": str(span)}, cures=(require(package, span), *stand_in))


def in_the_standard_library(missing: Missing, file: str | None) -> Explanation:
    presence = missing.presence
    theirs = series(missing.theirs) if missing.theirs else None
    if not presence.has or not presence.lacks or (theirs and is_in(theirs, presence)):
        is_hidden = file is not None and "/lib/" not in file.lower()
        if is_hidden:
            return missing.explained("name-hidden", file=file or "", package=missing.path.partition(".")[0])
        return missing.explained("module-not-built" if presence.has and "module" in missing.context.groups else None)
    stand_in = backport(missing.path) if "module" in missing.context.groups else None
    cures = [require(stand_in)] if stand_in else []
    cures += [require(PYTHON, span) for span in spans(presence)]
    if version_key(presence.has[-1]) > version_key(theirs or presence.lacks[-1]):
        return missing.explained("python-too-old-for-name", *cures, release=presence.has[0])
    # Python 3.9 came in October 2020, and each later one a year on (PEP 602).
    released = date(2011 + Version(theirs or presence.lacks[-1]).minor, 10, 31)
    upgrades = partial(moves_of_asker, missing.asker, missing.path, missing.context, True, released)
    return replace(missing.explained("python-removed-name", *cures, release=presence.has[-1]), slow_cures=(upgrades,))


def _span_with_module(package: str, context: ErrorContext) -> SpecifierSet:
    """Returns the latest range of releases with the module. A package may drop one, as setuptools did pkg_resources."""
    module = context.groups.get("module")
    catalog = context.sources.catalog
    if not module or not catalog.is_shipped(package):
        return ANY
    found = spans(catalog.presence(package, Module(module)))
    return found[-1] if found else ANY


def _absent_extension(package: str, known: Extension, values: dict[str, str], context: ErrorContext) -> Explanation:
    values |= {"repository": known.repository or "its makers"}
    if package in STAND_INS:
        return Explanation("extension-absent", values, cures=(STAND_INS[package],))
    if known.kind == "python" and known.repository:
        link = Constraints(links={package: f"git+{known.repository}"})
        return Explanation("package-not-on-index", values, cures=(link,))
    if page := wheels_page(known, context):
        return Explanation("extension-absent", values, cures=(require(package) & page,))
    releases = context.sources.catalog.releases(package) if known.on_index else []
    has_wheels = bool(releases) and bool(releases[-1].pythons(context.machine.os or "linux"))
    if has_wheels:
        return Explanation(None, values, cures=(require(package),))
    return Explanation("extension-absent", values)


def wheels_page(known: Extension, context: ErrorContext) -> Constraints | None:
    """Returns a constraint that adds an extension's page of wheels for the user's torch, where both are known."""
    build = their_build(context.machine, context.sources.contents)
    if not known.wheels or not build:
        return None
    return Constraints(find_links=frozenset([known.wheels.format(torch=f"{series(build.torch)}.0", label=build.label)]))

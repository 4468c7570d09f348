"""Why pip or uv refused, from what else they print and from what the index has."""

import re
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from torchfarm.advice.constraints import ANY, PYTHON, Constraints, require
from torchfarm.advice.planner.packages import follows_torch
from torchfarm.advice.planner.releases import allows, releases_for, without_label
from torchfarm.advice.rules.lookup import ErrorContext, Explanation, runs
from torchfarm.advice.rules.modules import STAND_INS
from torchfarm.facts.libraries.releases import Release
from torchfarm.facts.packages import extensions, successor
from torchfarm.facts.results.version_order import parse, series, version_key
from torchfarm.facts.stack import TORCH, TORCH_FAMILY

_A_RANGE = r"[\w.-]{1,60}(?:\{[^}]{0,200}\})?[<>=!~][\w.+*<>=!~,]{0,60}[\w*](?: and [<>!][\w.=]{1,20})?"
_DEMANDER = r"The user requested|you require|(?:[\w.-]{1,60}[ =<>]{1,2}\d[\w.+]{0,30}|your project) depends on"
_DEMAND = re.compile(rf"(?:{_DEMANDER}) {_A_RANGE}")
_LEFT_BEHIND = re.compile(r"\b([\w-]{1,60}) \S{1,40} (?:requires|has requirement) torch==")
_OFFERED = re.compile(
    r"requirement (?P<package>[\w.-]{1,60})[^()]{0,200}(?:\(from [^v][^)]{0,80}\) )?"
    r"\(from versions: ?(?P<versions>[^)]{0,4000})\)"
)
_REQUIRES_PYTHON = re.compile(r"(\d[\w.]{0,20}) Requires-Python ([<>=!~][\d.*<>=!~, ]{1,60}[\d*])")
_TAGS = re.compile(r"following (?P<of>platforms?|Python (?:ABI|implementation) tags?): (?P<tags>(?:`[\w.]+`,? ?)+)")
_ON_AN_INTEL_MAC = re.compile(r"(?:e\.g\., |You're on macOS \()`macosx_\w{1,8}_x86_64`")
_SOURCE = re.compile(
    r"(?:Failed to (?:download and )?build [`']|Building wheel for |pip-install-\w{1,20}/)"
    r"(?P<named>[A-Za-z][\w-]{0,60}?)(?:_[0-9a-f]{32}|[=`' /])"
    r"|\b(?P<archive>[A-Za-z][\w-]{0,60}?)-\d[\w.]{0,30}\.tar\.gz"
)
_MOST_DEMANDS = 4
_OLD_LIST = "download.pytorch.org/whl/torch_stable.html"
_LAST_ON_THE_OLD_LIST = "2.3.1"
_LAST_FOR_INTEL_MACS = ("2.2.2", "0.17.2")


def installed_conflict(context: ErrorContext) -> Explanation | None:
    package, needed = (canonicalize_name(context.groups[key]) for key in ("package", "needed"))
    if follows_torch(package) and needed == TORCH:
        left_behind = frozenset(filter(follows_torch, [package, *_LEFT_BEHIND.findall(context.entry.message)]))
        cure = Constraints(required=dict.fromkeys(sorted(left_behind), ANY), checked=left_behind)
        return Explanation("companion-left-behind", cures=(cure,))
    allowed = _specifiers(context.groups["range"])
    return Explanation(cures=(require(needed, without_label(allowed)),)) if allowed else None


def requested_conflict(context: ErrorContext) -> Explanation | None:
    demands = list(dict.fromkeys(_DEMAND.findall(context.entry.message)))
    return Explanation(values={"demands": "; ".join(demands[:_MOST_DEMANDS])}, facts=("demands",)) if demands else None


def build_label(context: ErrorContext) -> Explanation | None:
    package, label, version = (context.groups[key] for key in ("package", "label", "version"))
    release = require(package, f"=={version}")
    if context.machine.os == "macos":
        return Explanation("label-on-a-mac", cures=(release,))
    offered = _offered(context) or []
    offers_a_label = any("+" in each for each in offered)
    asked_that_index = f"download.pytorch.org/whl/{label}" in context.surroundings
    is_old = version_key(version) <= version_key(_LAST_ON_THE_OLD_LIST)
    asked_the_old_list = is_old and _OLD_LIST in context.surroundings
    is_recorded = label == "cpu" or context.sources.contents.build(f"{version}+{label}", "linux")
    would_offer_a_label = asked_the_old_list or (asked_that_index and is_recorded)
    if would_offer_a_label and version in offered and not offers_a_label:
        return Explanation("label-not-for-this-system")
    cure = release & Constraints(build=label, verified=True)
    pythons = _pythons_for(_matching(package, SpecifierSet(f"=={version}"), context)[-1:], context)
    if asked_that_index or asked_the_old_list or offers_a_label:
        return Explanation("label-not-on-this-index", cures=tuple(cure & each for each in pythons))
    if offered and version_key(offered[0]) > version_key(version):
        return Explanation("label-and-python", {"oldest": offered[0]}, cures=tuple(cure & each for each in pythons))
    return Explanation(cures=(cure,))


def extension_label(context: ErrorContext) -> Explanation | None:
    """Finds the extension's own page of wheels for a version such as 1.6.3+pt21cu118."""
    package = canonicalize_name(context.groups["package"])
    known = extensions().get(package)
    label = re.fullmatch(known.label_pattern, context.groups["label"]) if known and known.label_pattern else None
    if not known or not known.wheels or not label:
        return None
    page = known.wheels.format(torch=f"{label['major']}.{label['minor']}.0", label=label["label"])
    cure = require(package, f"=={context.groups['version']}") & Constraints(find_links=frozenset([page]))
    return Explanation(values={"page": page}, cures=(cure,))


def no_wheel(context: ErrorContext) -> Explanation | None:
    machine = context.machine
    package = canonicalize_name(context.groups["package"])
    if package in STAND_INS and machine.os == "macos":
        return Explanation("build-on-a-mac", cures=(STAND_INS[package],))
    allowed = _specifiers(context.groups.get("range", "")) or ANY
    offered = _offered(context)
    refused = dict(_REQUIRES_PYTHON.findall(context.surroundings))
    ranges = [text for version, text in refused.items() if allows(allowed, version) and _specifiers(text)]
    wanted = _matching(package, allowed, context)
    if wanted and not any(each.allows_python(machine.python) for each in wanted):
        ranges.insert(0, str(wanted[-1].requires_python))
    renamed = successor(package)
    forks = (require(renamed.package),) if renamed and not allowed else ()
    if ranges and not any(allows(allowed, each) for each in offered or ()):
        python = ranges[-1].replace(" ", "")
        cure = require(PYTHON, python) & require(package, allowed)
        values = {"python": python, "fork": renamed.package if renamed else ""}
        return Explanation("needs-another-python", values, ("fork",) if forks else (), cures=(*forks, cure))
    if renamed and renamed.why == "name":
        return Explanation("goes-by-another-name", {"name": renamed.package}, cures=forks)
    cures = tuple(require(package, allowed) & each for each in _pythons_for(wanted[-1:], context))
    if offered is None:
        return _from_uvs_hint(context, cures)
    if not offered:
        catalog = context.sources.catalog
        is_unknown = not catalog.releases(package) and package not in catalog.not_looked_up
        return Explanation("no-such-package" if is_unknown else "no-wheel-at-all", cures=(*forks, *cures))
    return _beside_what_is_offered(package, allowed, offered, cures, context)


def source_build(context: ErrorContext) -> Explanation | None:
    is_named = " " not in context.groups["package"]  # or else the rule's own words stand in its place
    name = context.groups["package"] if is_named else _package_being_built(context)
    if name is None:
        return None
    package = canonicalize_name(name)
    case = "build-on-a-mac" if package in STAND_INS and context.machine.os == "macos" else None
    return Explanation(case, {"package": package}, cures=(STAND_INS[package],) if package in STAND_INS else ())


def wheel_for_another_python(context: ErrorContext) -> Explanation | None:
    """Explains a failed build of a release that has wheels, but none for this Python."""
    package = canonicalize_name(_package_being_built(context) or "")
    spelled = re.escape(package).replace(r"\-", "[-_.]")
    versions = re.findall(rf"(?i)\b{spelled}(?:-|==|@)(\d[\w.]*?)(?:\.tar\.gz|\.zip|[` ])", context.surroundings)
    if not package or not versions or package in STAND_INS:
        return None
    built = _matching(package, SpecifierSet(f"==={versions[-1]}"), context)
    pythons = _pythons_for(built, context)
    if not pythons or not context.machine.python:
        return None
    values = {"package": package, "version": versions[-1], "pythons": _pythons_in_words(built[0], context)}
    return Explanation("build-for-want-of-a-wheel", values, cures=(require(package, f"=={versions[-1]}") & pythons[0],))


def _beside_what_is_offered(
    package: str, allowed: SpecifierSet, offered: list[str], cures: tuple[Constraints, ...], context: ErrorContext
) -> Explanation | None:
    bounds = sorted((each.version.removesuffix(".*") for each in allowed if each.operator != "!="), key=version_key)
    if not bounds:
        return None
    oldest, newest = offered[0], offered[-1]
    above = [release for release in offered if version_key(release) > version_key(bounds[0])]
    nearest = above[0] if above else newest
    values = {"oldest": oldest, "newest": newest, "nearest": nearest}
    on_offer = (require(package, f"=={nearest}"),) if "+" not in nearest and not follows_torch(package) else ()
    if version_key(bounds[0]) > version_key(newest):
        if newest in _LAST_FOR_INTEL_MACS and context.machine.os in ("macos", None):
            return Explanation("intel-mac", values)
        return Explanation("python-too-old", values, cures=cures or on_offer)
    if version_key(bounds[-1]) < version_key(oldest) and (cures or package in extensions()):
        return Explanation("python-too-new", values, cures=cures or on_offer)
    return Explanation("no-such-release", values, cures=cures or on_offer)


def _matching(package: str, allowed: SpecifierSet, context: ErrorContext) -> list[Release]:
    return [each for each in context.sources.catalog.releases(package) if allows(allowed, str(each.version))]


def _pythons_for(wanted: list[Release], context: ErrorContext) -> list[Constraints]:
    """Returns a cure that requires a Python with a wheel of the release, unless the user's has one."""
    machine = context.machine
    platform = releases_for(machine, machine.python, context.sources).platform
    pythons = [python for release in wanted for python in release.pythons(platform.system)]
    if not pythons or not wanted[0].is_compiled or (machine.python and wanted[0].has_wheel(platform)):
        return []
    return [require(PYTHON, f">={pythons[0]},<={series(pythons[-1])}.99")]


def _pythons_in_words(release: Release, context: ErrorContext) -> str:
    pythons = release.pythons(releases_for(context.machine, None, context.sources).platform.system)
    return runs(pythons, pythons)


def _offered(context: ErrorContext) -> list[str] | None:
    """Lists the releases that the installer offered, oldest first. Returns None if it lists none, as uv does."""
    package = context.groups["package"]
    found = next((each for each in _OFFERED.finditer(context.entry.whole) if each["package"] == package), None)
    if found is None:
        return None
    releases = sorted(filter(parse, found["versions"].replace(",", " ").split()), key=version_key)
    # The default index has placeholders for torch's family, which fit every Python.
    placeholders = ("0.1.", "0.2.") if package in TORCH_FAMILY else ()
    return [each for each in releases if not each.startswith(placeholders)]


def _from_uvs_hint(context: ErrorContext, cures: tuple[Constraints, ...]) -> Explanation:
    message = context.entry.message
    if _ON_AN_INTEL_MAC.search(message):
        return Explanation("intel-mac")
    explanation = Explanation(cures=cures if context.machine.python else ())
    found = _TAGS.search(message)
    if found is None:
        return explanation
    tags = found["tags"].replace("`", "").strip(", ")
    if found["of"].startswith("platform"):
        return Explanation("no-wheel-for-system", {"platforms": tags})
    return replace(explanation, values={"pythons": tags}, facts=("wheels-on-offer",), cures=cures)


def _specifiers(text: str) -> SpecifierSet | None:
    try:
        return SpecifierSet(text.rstrip(".,"))
    except InvalidSpecifier:
        return None


def _package_being_built(context: ErrorContext) -> str | None:
    """Returns the last source package that is named before the error, or else the first after it."""
    before, _, after = context.surroundings.rpartition(context.entry.headline)
    nearest_first = [*reversed(list(_SOURCE.finditer(before))), *_SOURCE.finditer(after)]
    return nearest_first[0]["named"] or nearest_first[0]["archive"] if nearest_first else None

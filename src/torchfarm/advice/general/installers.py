"""Why pip or uv refused, from what else they print."""

import re

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from torchfarm.advice.general.clue import ANY_RELEASE, Clue, Ruling
from torchfarm.facts.results.version_order import is_release, parse, public, version_key
from torchfarm.facts.stack import BUILT_FOR_TORCH, TORCH, XFORMERS

_A_RANGE_IN_THE_STACK = (
    r"(?:torch|torchvision|torchaudio|xformers|triton)(?:\{[^}]{0,200}\})?[<>=!~][\w.+*<>=!~,]{0,60}[\w*]"
)
_DEMANDER = r"The user requested|you require|(?:[\w.-]{1,60}[ =<>]{1,2}\d[\w.+]{0,30}|your project) depends on"
_DEMAND = re.compile(rf"(?:{_DEMANDER}) {_A_RANGE_IN_THE_STACK}")
_LEFT_BEHIND = re.compile(rf"\b({'|'.join(BUILT_FOR_TORCH)}) \S{{1,40}} (?:requires|has requirement) torch==")
_OFFERED = re.compile(
    r"requirement (?P<package>[\w.-]{1,40})[^()]{0,200}(?:\(from [^v][^)]{0,80}\) )?"
    r"\(from versions: ?(?P<versions>[^)]{0,4000})\)"
)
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
_NEED_NVIDIA = (XFORMERS, "flash-attn")


def installed_conflict(clue: Clue) -> Ruling | None:
    package = clue.groups["package"]
    needed = clue.groups["needed"]
    installed = clue.groups["installed"]
    if package in BUILT_FOR_TORCH and needed == TORCH:
        left_behind = dict.fromkeys([package, *_LEFT_BEHIND.findall(clue.passage.message)], ANY_RELEASE)
        wanted = {TORCH: public(installed), **left_behind} if is_release(installed) else None
        return Ruling("companion-left-behind", wanted=wanted)
    if package == TORCH and _bounds(clue.groups["range"]):
        return Ruling(wanted={needed: clue.groups["range"].removeprefix("==")})
    return None


def requested_conflict(clue: Clue) -> Ruling | None:
    demands = list(dict.fromkeys(_DEMAND.findall(clue.passage.message)))
    if not demands:
        return None
    return Ruling(values={"demands": "; ".join(demands[:_MOST_DEMANDS])}, facts=("demands",))


def build_label(clue: Clue) -> Ruling | None:
    if clue.machine.os == "macos":
        return Ruling("label-on-a-mac")
    offered = _offered(clue) or []
    label, version = clue.groups["label"], clue.groups["version"]
    offers_a_label = any("+" in release for release in offered)
    asked_that_index = f"download.pytorch.org/whl/{label}" in clue.surroundings
    asked_the_old_list = _OLD_LIST in clue.surroundings and version_key(version) <= version_key(_LAST_ON_THE_OLD_LIST)
    # Wherever builds have labels, these two have one for each release.
    would_offer_a_label = asked_the_old_list or (asked_that_index and label == "cpu")
    if would_offer_a_label and version in offered and not offers_a_label:
        return Ruling("label-not-for-this-system")
    if asked_that_index or asked_the_old_list or offers_a_label:
        return Ruling("label-not-on-this-index")
    if offered and version_key(offered[0]) > version_key(version):
        return Ruling("label-and-python", {"oldest": offered[0]})
    return None


def no_wheel(clue: Clue) -> Ruling | None:
    machine = clue.machine
    if clue.groups["package"] in _NEED_NVIDIA and machine.os == "macos":
        return Ruling("build-on-a-mac")
    offered = _offered(clue)
    if offered is None:
        return _from_uvs_hint(clue)
    if not offered:
        return Ruling("no-wheel-at-all")
    bounds = _bounds(clue.groups.get("range", ""))
    if not bounds:
        return None
    oldest, newest = offered[0], offered[-1]
    values = {"oldest": oldest, "newest": newest}
    if version_key(bounds[-1]) < version_key(oldest):
        return Ruling("python-too-new", values)
    if version_key(bounds[0]) > version_key(newest):
        if newest in _LAST_FOR_INTEL_MACS and machine.os in ("macos", None):
            return Ruling("intel-mac", values)
        return Ruling("python-too-old", values)
    above = [release for release in offered if version_key(release) > version_key(bounds[0])]
    nearest = above[0] if above else newest
    return Ruling("no-such-release", {"nearest": nearest})


def source_build(clue: Clue) -> Ruling | None:
    package = clue.groups.get("package") or _package_being_built(clue)
    if package is None:
        return None
    values = {"package": package.replace("_", "-")}
    if values["package"] not in _NEED_NVIDIA:
        return Ruling(values=values)
    if clue.machine.os == "macos":
        return Ruling("build-on-a-mac", values)
    may_be_a_mac = clue.machine.os is None and "package" not in clue.groups
    if may_be_a_mac:
        return Ruling(values=values, facts=("no-wheel-for-macos",))
    return Ruling(values=values)


def _offered(clue: Clue) -> list[str] | None:
    """Oldest first. None where the installer lists nothing, as uv does."""
    for found in _OFFERED.finditer(clue.passage.whole):
        if found["package"] == clue.groups["package"]:
            releases = filter(parse, found["versions"].replace(",", " ").split())
            # The default index has placeholders for these, which fit every Python.
            real = [release for release in releases if not release.startswith(("0.1.", "0.2."))]
            return sorted(real, key=version_key)
    return None


def _from_uvs_hint(clue: Clue) -> Ruling | None:
    if _ON_AN_INTEL_MAC.search(clue.passage.message):
        return Ruling("intel-mac")
    found = _TAGS.search(clue.passage.message)
    if found is None:
        return None
    tags = found["tags"].replace("`", "").strip(", ")
    if found["of"].startswith("platform"):
        return Ruling("no-wheel-for-system", {"platforms": tags})
    return Ruling(values={"pythons": tags}, facts=("wheels-on-offer",))


def _bounds(requirement: str) -> list[str]:
    """The versions that a range names, lowest first."""
    try:
        specifiers = SpecifierSet(requirement.rstrip(".,"))
    except InvalidSpecifier:
        return []
    versions = [each.version.removesuffix(".*") for each in specifiers if each.operator != "!="]
    return sorted(versions, key=version_key)


def _package_being_built(clue: Clue) -> str | None:
    """The last that is named before the error, or else the first after it."""
    before, _, after = clue.surroundings.rpartition("No module named")
    nearest_first = [*reversed(list(_SOURCE.finditer(before))), *_SOURCE.finditer(after)]
    if not nearest_first:
        return None
    nearest = nearest_first[0]
    return nearest["named"] or nearest["archive"]

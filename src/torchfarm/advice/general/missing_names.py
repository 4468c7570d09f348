"""Which releases have a missing name, who asked for it, and whether to move up or down."""

import difflib
from dataclasses import dataclass, replace

from torchfarm.advice.general.clue import ANY_RELEASE, Clue, Ruling, runs
from torchfarm.advice.general.distributions import installable_name, name_of, name_of_import
from torchfarm.advice.general.rules import rulebook
from torchfarm.advice.incidents import Frame, frames_in
from torchfarm.facts.contents.lookup import Presence
from torchfarm.facts.results.tested_install import against_metadata
from torchfarm.facts.results.version_order import public, version_key
from torchfarm.facts.stack import BUILT_FOR_TORCH, TORCH, TRITON, XFORMERS

# These ask on another's behalf.
GO_BETWEENS = ("__getattr__", "import_module", "_import_module", "_get_module", "_patched_import")
CLASSES = {"Parameter": "torch.Tensor", "Library": "torch.library.Library"}
LIKENESS_OF_A_TYPO = 0.8
MOVE_THE_PACKAGE = ("name-not-yet", "name-removed", "name-removed-own-code", "name-came-and-went")
"""The cases that advise another release of the package that lacks the name."""


@dataclass(frozen=True)
class Asker:
    """The code that asked for the name."""

    title: str = "the calling code"
    package: str | None = None
    """None for code that pip did not install."""
    distribution: str | None = None
    """What a command may call it. None where nothing vouches for a name."""
    is_unpickling: bool = False

    @property
    def import_name(self) -> str | None:
        """Its title, if that may be another project's on the index."""
        return None if self.distribution else self.package


@dataclass(frozen=True)
class MissingName:
    path: str
    presence: Presence
    asker: Asker
    theirs: str | None
    """Their release of the package that should have it."""

    @property
    def package(self) -> str:
        return self.presence.package

    @property
    def is_in_their_release(self) -> bool:
        """A series that was not recorded has the name if the releases on both sides of it do."""
        if self.theirs is None:
            return False
        state = self.presence.of_series(self.theirs)
        if state != "unknown":
            return state == "has"
        in_order = sorted({self.theirs, *self.presence.has, *self.presence.lacks}, key=version_key)
        place = in_order.index(self.theirs)
        if place in (0, len(in_order) - 1):
            return False
        return in_order[place - 1] in self.presence.has and in_order[place + 1] in self.presence.has

    def ruling(self, case: str | None, wanted: dict[str, str] | None = None, **more: str) -> Ruling:
        has, lacks = self.presence.has, self.presence.lacks
        values = {
            "package": self.package,
            "path": self.path,
            "asker": self.asker.title,
            "having": runs(has, lacks),
            "lacking": runs(lacks, has),
            "theirs": self.theirs or "",
        }
        facts = []
        if has:
            facts.append("releases-with-name")
        if has and lacks:
            facts.append("releases-without-name")
        if self.theirs:
            facts.append("their-release")
        return Ruling(case, values | more, tuple(facts), wanted=wanted, import_name=self.asker.import_name)


def missing_name(clue: Clue) -> Ruling | None:
    if module := clue.groups.get("module"):
        missing = _missing(module, clue.contents.module(module), clue)
    else:
        missing = _missing_attribute(clue.groups["owner"], clue)
    if missing.asker.is_unpickling:
        return missing.ruling("name-in-checkpoint")
    if missing.asker.package == missing.package:
        return missing.ruling("name-mixed-install")
    if not missing.presence.has:
        return _in_no_release(missing, clue)
    if not missing.presence.lacks or missing.is_in_their_release:
        ruling = _although_it_is_there(missing, clue)
    else:
        ruling = _up_or_down(missing)
    if missing.package == TRITON and ruling.case in MOVE_THE_PACKAGE:
        return _with_torchs_pin(ruling, missing, clue)
    return ruling


def missing_method(clue: Clue) -> Ruling | None:
    """Any slip gives this message, so only a method that came or went is an answer."""
    class_name = clue.groups["type"]
    owner = CLASSES.get(class_name, f"torch.{class_name}")
    missing = _missing_attribute(owner, clue)
    if missing.presence.has and missing.presence.lacks and not missing.is_in_their_release:
        return _up_or_down(missing)
    return None


def missing_argument(clue: Clue) -> Ruling | None:
    function = clue.groups["function"]
    added = rulebook().added.get(f"{function}({clue.groups['name']})")
    is_another_load = function == "load" and TORCH not in clue.passage.whole
    if added is None or is_another_load:
        return None
    package, release = added.split()
    outside = [frame for frame in clue.passage.frames if frame.package != package]
    values = {"package": package, "release": release, "asker": _asker(outside, clue).title}
    return Ruling("argument-not-yet", values, wanted=_at_least(package, release, clue))


def missing_name_elsewhere(clue: Clue) -> Ruling | None:
    asker = _asker(_frames_of_the_first_raise(clue), clue)
    package = name_of_import(clue.groups["package"])
    if asker.package in (None, package):
        return Ruling(values={"package": package})
    path = clue.groups["owner"]
    if name := _name_in(clue):
        path += f".{name}"
    return Ruling("other-name", {"package": package, "asker": asker.title, "path": path}, import_name=asker.import_name)


def absent_though_listed(clue: Clue) -> Ruling | None:
    name = name_of_import(clue.groups.get("package", TORCH))
    if version := _their_version(name, clue):
        return Ruling(values={"listed": f"{name} {version}"}, facts=("listed-all-the-same",))
    return None


def xformers_unused(clue: Clue) -> Ruling | None:
    if version := _their_version(XFORMERS, clue):
        return Ruling("xformers-unused", {"version": version})
    return None


def _their_version(name: str, clue: Clue) -> str | None:
    return clue.machine.packages[name] if clue.machine.has(name) else None


def _missing(path: str, presence: Presence, clue: Clue) -> MissingName:
    asker = _asker(_frames_of_the_first_raise(clue), clue)
    theirs = None
    if clue.machine.has(presence.package):
        theirs = public(clue.machine.packages[presence.package]) or None
    return MissingName(path, presence, asker, theirs)


def _missing_attribute(owner: str, clue: Clue) -> MissingName:
    name = clue.groups["name"]
    return _missing(f"{owner}.{name}", clue.contents.name(owner, name), clue)


def _name_in(clue: Clue) -> str | None:
    return clue.groups.get("name") or clue.groups.get("attribute")


def _frames_of_the_first_raise(clue: Clue) -> list[Frame]:
    """A library may catch the error and raise it again in its own words."""
    name = _name_in(clue) or clue.groups.get("module") or clue.groups["owner"]
    before_its_first_mention, _, _ = clue.passage.traceback.partition(f" '{name}'")
    return frames_in(before_its_first_mention)


def _asker(frames: list[Frame], clue: Clue) -> Asker:
    for frame in reversed(frames):
        if frame.function in GO_BETWEENS:
            continue
        if frame.package == TORCH and frame.file == "serialization.py" and frame.function != "<module>":
            return Asker(is_unpickling=True)
        if name := name_of(frame):
            distribution = installable_name(frame, clue)
            return Asker(distribution or name, distribution or name, distribution)
        return Asker(frame.plug_in or frame.file)
    return Asker()


def _in_no_release(missing: MissingName, clue: Clue) -> Ruling | None:
    if removed := rulebook().removed.get(missing.path):
        _, release = removed.split()
        return missing.ruling("name-removed-long-ago", release=release)
    lacks = missing.presence.lacks
    if len(lacks) <= len(missing.presence.unknown):
        return None
    owner, _, name = missing.path.rpartition(".")
    near = difflib.get_close_matches(name, clue.contents.names_in(owner), n=1, cutoff=LIKENESS_OF_A_TYPO)
    # A published library has run somewhere, so its spelling was right for some build.
    if near and not missing.asker.package:
        return missing.ruling("name-typo", suggestion=f"{owner}.{near[0]}")
    return missing.ruling("name-never", oldest=lacks[0], newest=lacks[-1])


def _although_it_is_there(missing: MissingName, clue: Clue) -> Ruling:
    oldest = missing.presence.has[0]
    theirs = missing.theirs
    if theirs and not missing.is_in_their_release and version_key(theirs) < version_key(oldest):
        return missing.ruling("name-not-yet", {missing.package: f">={oldest}"}, release=oldest)
    if missing.path.startswith(("torch.distributed.", "torch._C._distributed")):
        return missing.ruling("name-without-distributed")
    if "has no attribute" in clue.passage.message and clue.contents.module(missing.path).has:
        return missing.ruling("name-not-imported")
    if missing.is_in_their_release:
        return missing.ruling("name-should-be-there")
    return missing.ruling("name-in-every-release", release=oldest)


def _up_or_down(missing: MissingName) -> Ruling:
    package = missing.package
    asker = missing.asker
    presence = missing.presence
    if asker.package in BUILT_FOR_TORCH and package == TORCH:
        return missing.ruling("name-out-of-step", {asker.package: ANY_RELEASE}, companion=asker.package)
    if asker.package == TORCH:
        return missing.ruling("name-out-of-step", companion=package)
    # With no version in the text, theirs is taken for the newest that lacks the name.
    start = version_key(missing.theirs or presence.lacks[-1])
    newer = [release for release in presence.has if version_key(release) > start]
    if newer:
        ruling = missing.ruling("name-not-yet", {package: _range_from(newer, presence)}, release=newer[0])
        return replace(ruling, presumed={package: presence.lacks[-1]})
    last = presence.has[-1]
    if not missing.theirs and version_key(presence.lacks[0]) < version_key(presence.has[0]):
        return missing.ruling("name-came-and-went", {package: _range_from(list(presence.has), presence)})
    if asker.distribution:
        return missing.ruling("name-removed", {asker.distribution: ""}, release=last)
    if asker.package:
        return missing.ruling("name-removed", release=last)
    return missing.ruling("name-removed-own-code", {package: f"<={last}"}, release=last)


def _with_torchs_pin(ruling: Ruling, missing: MissingName, clue: Clue) -> Ruling:
    """triton does not move alone without a cost, since torch asks for one release of it."""
    ruling = replace(ruling, facts=(*ruling.facts, "triton-pinned"))
    if clue.index is None or TRITON not in (ruling.wanted or {}):
        return ruling
    every_torch, fitting = set(), set()
    for combination in clue.index.combinations.values():
        cell = combination.sample.cell
        if TORCH not in cell.installed or against_metadata(cell):
            continue
        torch = public(cell.installed[TORCH])
        every_torch.add(torch)
        if missing.presence.of_series(public(cell.installed.get(TRITON, "0"))) == "has":
            fitting.add(torch)
    if not fitting:
        return replace(ruling, notes=("triton-moves-alone",))
    values = {**ruling.values, "torches": runs(fitting, every_torch)}
    return replace(ruling, values=values, notes=("triton-moves-alone", "triton-comes-with"))


def _range_from(having: list[str], presence: Presence) -> str:
    if version_key(presence.lacks[-1]) > version_key(having[-1]):
        return f">={having[0]},<={having[-1]}"
    return f">={having[0]}"


def _at_least(package: str, release: str, clue: Clue) -> dict[str, str] | None:
    """None if theirs is that new already: then the function is not the one that is meant."""
    theirs = clue.machine.packages.get(package)
    if theirs and version_key(theirs) >= version_key(release):
        return None
    return {package: f">={release}"}

"""A torchvision or torchaudio that is built for other hardware or another CUDA than their torch."""

import re
from dataclasses import replace

from torchfarm.advice.companions import LATEST, by_number, with_label
from torchfarm.advice.general.clue import Ruling
from torchfarm.advice.install_command import Command
from torchfarm.advice.machine_builds import their_build
from torchfarm.advice.matches import Match, Sources, by_rule
from torchfarm.advice.pip_lines import pip_line, requirement
from torchfarm.facts.contents.builds import Build
from torchfarm.facts.results.version_order import is_release, public, version_key
from torchfarm.facts.stack import TORCH, TORCHAUDIO

_LABEL = re.compile(r"cu\d{3}|cpu|rocm[\d.]*\d|xpu")
# It does not say which torch it needs, so installers put the default index's build of it beside any.
_UNPINNED_TORCHAUDIO = "2.11.0"


def mixed_build(name: str, sources: Sources) -> Match | None:
    machine = sources.machine
    build = their_build(machine, sources.contents)
    version = machine.packages.get(name, "")
    release, _, own_label = version.partition("+")
    if build is None or not is_release(release):
        return None
    # A list may leave torch's label out and keep the other's, so then torch's build is not known.
    if own_label and not machine.build:
        return None
    label = own_label or _presumed_label(name, release, build, sources)
    if not _LABEL.fullmatch(label) or not _LABEL.fullmatch(build.label) or _go_together(name, release, label, build):
        return None
    values = {"package": name, "label": label, "torch_label": build.label}
    facts = () if own_label else ("build-presumed",)
    evidence = f"{name} {version} beside torch {machine.packages[TORCH]}"
    match = by_rule("mixed-builds", Ruling(None, values, facts), {}, (evidence,), sources)
    return replace(match, command=_command(name, build, sources))


def _presumed_label(name: str, release: str, build: Build, sources: Sources) -> str:
    """Empty for most, since one without a label may come from conda, or from a list that leaves labels out."""
    if (name, release) != (TORCHAUDIO, _UNPINNED_TORCHAUDIO) or version_key(build.torch) < version_key(release):
        return ""
    if sources.machine.os is None and build.cuda is None:  # as likely on Windows, where the two go together
        return ""
    default = sources.contents.build(release, build.system)
    return default.label if default else ""


def _go_together(name: str, release: str, label: str, torch: Build) -> bool:
    if label == torch.label:
        return True
    if label == "cpu":  # torchaudio hardly has kernels for a GPU, and torchvision's are its detection operators
        return name == TORCHAUDIO
    if not label.startswith("cu") or not torch.label.startswith("cu"):
        return label.startswith("rocm") and torch.label.startswith("rocm")
    compares_the_minor = name == TORCHAUDIO and version_key(release) < version_key(LATEST[TORCHAUDIO])
    has_the_same_major = label[:-1] == torch.label[:-1]
    return has_the_same_major and not compares_the_minor


def _command(name: str, build: Build, sources: Sources) -> Command | None:
    """It forces the install, since pip takes any build of a release for the one that is asked for."""
    machine = sources.machine
    release = by_number(name, build.torch)
    if release is None:
        return None
    if machine.build:  # the index of that name serves every system, and the default one may not
        build = replace(build, index=machine.build)
    labelled = with_label(name, release, build)
    words = ["install", "--force-reinstall", "--no-deps", requirement(name, labelled)]
    if build.index_url:
        words += ["--extra-index-url", build.index_url]
    notes = ["It leaves torch as it is. This command was neither run nor resolved."]
    return Command([pip_line(words)], {name: public(labelled)}, build, notes, os=machine.os)

"""Early files of format 1 give a reason only as a sentence. This is the one place that reads such a sentence."""

import re
from collections.abc import Iterable

from pydantic import ValidationError

from torchfarm.facts.reason import Kind, Reason, Stage

_RELEASE = r"(?P<package>[\w.-]+) (?P<version>\d\S*)"
_SENTENCES = (
    (Kind.NO_WHEEL, _RELEASE + r" has no wheel for Python (?P<python>[\d.]+)$"),
    (Kind.NOT_ON_INDEX, r"(?P<package>\S+) is not on the package index"),
    (Kind.NOT_YET_RELEASED, _RELEASE + r" was not yet released on (?P<as_of>[\d-]+)"),
    (Kind.NO_RELEASE, r"(?P<package>[\w.-]+) has no release(?: (?P<version>\d\S*))?"),
    (Kind.CONFLICT, _RELEASE + r" needs (?P<needs>[^\s;]*[^\s;,])"),
    (Kind.CONFLICT, f"the cell has {_RELEASE}, but"),
    (Kind.BUILD_FAILED, _RELEASE + " failed to build"),
)


def reason_of_sentence(sentence: str, status: str, stages: Iterable[Stage]) -> Reason:
    stage = failed_stage(status, stages)
    if status == "error":
        return Reason(stage=stage, kind=Kind.FARM_ERROR)
    for kind, pattern in _SENTENCES:
        if found := re.match(pattern, sentence):
            try:
                return Reason.model_validate({"stage": stage, "kind": kind, **found.groupdict()})
            except ValidationError:
                break
    if status == "install-failed":
        return Reason(stage=stage, kind=Kind.INSTALL_FAILED)
    return Reason(stage=stage, kind=Kind.UNKNOWN)


def failed_stage(status: str, stages: Iterable[Stage]) -> Stage:
    """Returns the stage that failed: the last that began, or else the one that the status implies."""
    if begun := list(stages):
        return begun[-1]
    return "install" if status == "install-failed" else "resolve"

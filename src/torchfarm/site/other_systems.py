"""How a report shows the systems for which combinations were resolved, and not run."""

from torchfarm.facts.reason import Kind
from torchfarm.facts.results.installs_elsewhere import Installability, SystemAnswer

SYSTEMS_CAVEAT = (
    "Where a combination did not run on a system, its versions were resolved for it. "
    "That shows only that their wheels exist and fit together."
)
SYSTEM_MARKS: dict[Installability, str] = {
    "installs": "○",
    "installs-in-part": "◌",
    "does-not-install": "⊘",
    "not-resolved": "?",
}
SYSTEM_LABELS: dict[Installability, str] = {
    "installs": "installs, not run",
    "installs-in-part": "installs in part, not run",
    "does-not-install": "does not install",
    "not-resolved": "not resolved",
}


def in_brief(answer: SystemAnswer) -> str:
    """Says in brief what does not install on a system. It names no Python, so that several can share a tile."""
    if answer.lacking:
        return f"without {' and '.join(answer.lacking)}"
    if answer.why is None:
        return ""
    if answer.why.kind == Kind.NO_WHEEL:
        release = " ".join(filter(None, [answer.why.package, answer.why.version]))
        return f"{release} has no such wheel"
    return answer.why.brief or answer.reason


def systems_legend() -> str:
    return "; ".join(f"{SYSTEM_MARKS[state]} {label}" for state, label in SYSTEM_LABELS.items()) + "."

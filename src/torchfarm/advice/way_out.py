"""The nearest working combination where one failure was tried and did not happen."""

from collections.abc import Mapping
from dataclasses import dataclass

from packaging.version import Version

from torchfarm.advice.nearest import Offer, offers
from torchfarm.advice.pins import parse, same
from torchfarm.advice.versions import ABSENT
from torchfarm.results.records import CellResult, Results


@dataclass(frozen=True)
class WayOut:
    offer: Offer
    assumed: dict[str, str]
    """Versions that the text lacks, taken from a cell where the failure reproduced, to have something to be near."""


def way_out(suite: str, versions: Mapping[str, str], results: Results) -> WayOut | None:
    assumed = _assumed(suite, versions, results)
    # Someone who shows no xformers, with a failure that needs none, is not sent to install it.
    start = {"xformers": ABSENT, **assumed, **versions}
    nearest = next(
        (each.cell for each in offers(results, start) if _outcomes(suite, each.cell) == {"not-affected"}), None
    )
    if nearest is None:
        return None
    # The changes are counted from what the text gives, and from nothing assumed.
    return WayOut(offers(results.model_copy(update={"cells": [nearest]}), versions)[0], assumed)


def _assumed(suite: str, versions: Mapping[str, str], results: Results) -> dict[str, str]:
    def likeness(cell: CellResult) -> tuple[int, Version]:
        agreeing = sum(same(name, version, cell.installed.get(name, ABSENT)) for name, version in versions.items())
        return agreeing, parse(cell.installed.get("torch", "")) or Version("0")

    seen = [cell for cell in results.cells if "reproduced" in _outcomes(suite, cell)]
    if not seen or "torch" in versions:
        return {}
    installed = max(seen, key=likeness).installed
    names = ["torch", *(["xformers"] if "xformers" in results.suites[suite].packages else [])]
    return {name: installed[name] for name in names if name in installed and name not in versions}


def _outcomes(suite: str, cell: CellResult) -> set[str]:
    repros = (check for check in cell.checks if check.suite == suite and check.role == "repro")
    return {check.outcome for check in repros if check.outcome in ("reproduced", "not-affected")}

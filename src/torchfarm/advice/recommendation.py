"""The answer of `recommend`: what was seen to work, or else why nothing was and what comes nearest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from torchfarm.advice.measured import verdicts_at
from torchfarm.advice.nearest import Offer, broken_pins, offers
from torchfarm.advice.pins import Keep
from torchfarm.errors import suggestion
from torchfarm.results.records import CellResult, Results
from torchfarm.results.verdict import Verdict

MOST_OFFERS = 5


@dataclass(frozen=True)
class Recommendation:
    keeps: Sequence[Keep]
    start: dict[str, str]
    offers: list[Offer]
    reason: str | None = None
    """Why there is no offer."""
    nearest: list[Offer] = field(default_factory=list)
    """Working combinations that give up a pin: given where there is no offer, or none that works without anyattn."""
    seen_at_start: list[Verdict] = field(default_factory=list)
    """The different results of the cells that ran with the starting versions."""


def recommend(results: Results, versions: Mapping[str, str], keeps: Sequence[Keep]) -> Recommendation:
    pinned = {keep.name: keep.wanted for keep in keeps if not keep.is_range}
    start = {**pinned, **versions}
    measured = verdicts_at(start, results)
    found = offers(results, start, keeps)[:MOST_OFFERS]
    if found and found[0].verdict == "works":
        return Recommendation(keeps, start, found, seen_at_start=measured)
    others = [offer for offer in offers(results, start | pinned) if broken_pins(offer.cell, keeps)]
    others = [offer for offer in others if not found or offer.verdict == "works"]
    nearest = sorted(others, key=lambda offer: len(broken_pins(offer.cell, keeps)))[:MOST_OFFERS]
    return Recommendation(keeps, start, found, None if found else _reason(results, keeps), nearest, measured)


def _reason(results: Results, keeps: Sequence[Keep]) -> str:
    if not results.cells:
        return "There are no measured results. Give some with --results, or measure them with `torchfarm run`."
    if not keeps:
        return "No measured combination was seen to work."
    pins = ", ".join(map(str, keeps))
    known = sorted({name for cell in results.cells for name in (*cell.installed, *cell.requested)})
    for keep in keeps:
        if keep.name not in known and not keep.holds_in({}):
            return f"No measured combination has {keep.name}. {suggestion(keep.name, known)}"
    tried = [cell for cell in results.cells if cell.status != "error" and not broken_pins(cell, keeps)]
    if not tried:
        return f"Nothing was measured with {pins}. It may work: `torchfarm check` tests an environment that you have."
    listed = ", ".join(_with_reason(cell) for cell in tried[:3]) + (", ..." if len(tried) > 3 else "")
    return f"Nothing with {pins} was seen to work. Tried: {listed}."


def _with_reason(cell: CellResult) -> str:
    return f"{cell.id} ({cell.reason})" if cell.reason else cell.id

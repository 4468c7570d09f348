"""The lines of the torch × GPU table. Each is one combination, so that no line mixes the luck of several."""

from dataclasses import dataclass, replace

from torchfarm.facts.results.index import Combination, Index
from torchfarm.facts.results.verdict import USABLE
from torchfarm.facts.results.version_order import ABSENT, version_key
from torchfarm.facts.stack import TORCH, XFORMERS
from torchfarm.site.axes import Axes
from torchfarm.site.parts import as_asked, marked_parts
from torchfarm.support.grouping import grouped

# Up to this many lines, all are shown at first.
_FEW = 14


@dataclass(frozen=True)
class OverviewLine:
    combination: Combination
    leads: bool
    """Whether the line is shown at first. The rest are there on request."""
    with_xformers: Combination | None = None
    """For a series' first line, if that has no xformers: what takes its place for a reader who needs one."""


def overview(index: Index, axes: Axes) -> list[OverviewLine]:
    """Lists the lines, newest first: one for each series, then its others that ran on a GPU or another system."""
    installable = [combination for combination in index.combinations.values() if combination.refusal is None]
    groups = grouped(installable, lambda combination: axes.heading(combination.sample))
    groups.pop("auto", None)  # their results were lost, and only those would have told the series
    is_of_torch = axes.down == TORCH and bool(marked_parts(index))
    lines = []
    for heading in sorted(groups, key=version_key, reverse=True):
        first, *others = sorted(groups[heading], key=lambda each: _merit(each, index, axes, is_of_torch), reverse=True)
        lines.append(OverviewLine(first, True, _with_xformers(first, others, axes) if is_of_torch else None))
        lines += [OverviewLine(each, leads=False) for each in others if _has_more_to_compare(each, index)]
    if len(lines) <= _FEW:
        return [replace(line, leads=True) for line in lines]
    return lines


def _has_more_to_compare(combination: Combination, index: Index) -> bool:
    elsewhere = (index.counterpart(combination, other.system) for other in index.others)
    return any(target.is_gpu for target in combination.answers) or any(elsewhere)


def _with_xformers(first: Combination, others: list[Combination], axes: Axes) -> Combination | None:
    """Picks the best plain combination with xformers: of the first's release of torch, or else of its series."""
    if XFORMERS in first.sample.cell.installed:
        return None
    plain = [each for each in others if XFORMERS in each.sample.cell.installed and not axes.is_special(each.sample)]
    return min(plain, key=lambda each: each.sample.version(TORCH) != first.sample.version(TORCH), default=None)


def _merit(combination: Combination, index: Index, axes: Axes, is_of_torch: bool) -> tuple[object, ...]:
    """Ranks a combination: by its GPUs, then a plain install of torch alone or both packages, then what works."""
    answers = [as_asked(answer, index) for answer in combination.answers.values()]
    compiling = [index.parts.result(answer, "compile").verdict for answer in combination.answers.values()]
    sample = combination.sample
    versions = [sample.version(name) for name in [*axes.packages[:3], "python"]]
    return (
        sum(answer.on_gpu for answer in answers),
        not axes.is_special(sample),
        XFORMERS not in sample.cell.installed if is_of_torch else ABSENT not in versions[:2],
        sum(answer.verdict == "works" for answer in answers),
        sum(answer.verdict in USABLE for answer in answers),
        -compiling.count("refused"),
        [version_key(version) for version in versions],
    )

"""The answer of `bounds`, for people."""

from collections.abc import Iterator, Sequence

from packaging.version import Version

from torchfarm.farm.search.bounds import Bounds, Difference, Obstacle, Run
from torchfarm.support.text import counted, one_line

_MOST_LISTED = 5
_SYMBOLS = {"passed": "pass", "failed": "FAIL", "no-answer": "?"}


def bounds_text(bounds: Bounds) -> str:
    sections = [_what_ran(bounds), _what_did_not(bounds), _always_failing(bounds), _answer(bounds)]
    paragraphs = ["\n".join(lines) for lines in sections]
    return "\n\n".join(filter(None, paragraphs))


def _what_ran(bounds: Bounds) -> Iterator[str]:
    width = max((len(run.release) for run in bounds.runs), default=0)
    for cell in dict.fromkeys(run.cell for run in bounds.runs):
        yield f"Ran in {one_line(cell)}:"
        for run in bounds.runs:
            if run.cell == cell:
                yield f"  {_SYMBOLS[run.outcome]:4}  {bounds.package} {run.release:{width}}  {_outcome(run)}"


def _outcome(run: Run) -> str:
    counts = {"failed": run.failed, "passed": run.passed, "skipped": run.skipped}
    words = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count) or "no test ran"
    for name, version in run.moved.items():
        words += f"; {name} moved to {version}"
    if run.test:
        words += f"; {one_line(run.test)}: {run.error}"
    return words


def _what_did_not(bounds: Bounds) -> Iterator[str]:
    if bounds.not_run:
        yield f"Not run: {_span(bounds.not_run)}. They lie between releases that pass, and are taken to pass too."
    obstacles = sorted(bounds.not_tried, key=lambda obstacle: _is_far_away(obstacle, bounds))
    for obstacle in obstacles[:_MOST_LISTED]:
        yield f"Could not be tried in {one_line(obstacle.cell)}: {_span(obstacle.releases)}: {obstacle.reason}"
    if hidden := obstacles[_MOST_LISTED:]:
        count = sum(len(obstacle.releases) for obstacle in hidden)
        yield f"Could not be tried: {counted(count, 'more release')}, which --json lists."
    if bounds.oldest:
        for cell in bounds.cells_without_a_pass:
            yield f"No release that was tried passes in {one_line(cell)}, so the answer does not hold there."


def _is_far_away(obstacle: Obstacle, bounds: Bounds) -> bool:
    """Tells whether an obstacle lies outside the range of the releases that ran."""
    ran = [Version(run.release) for run in bounds.runs]
    if not ran:
        return False
    return Version(obstacle.releases[-1]) < min(ran) or Version(obstacle.releases[0]) > max(ran)


def _always_failing(bounds: Bounds) -> Iterator[str]:
    failing = list(bounds.always_failing.items())
    if failing:
        yield f"Left out: {counted(len(failing), 'test')} that passed at none of the releases that ran."
    for test, error in failing[:_MOST_LISTED]:
        yield f"  {one_line(test)}: {error}"
    if hidden := failing[_MOST_LISTED:]:
        yield f"  and {len(hidden):,} more, which --json lists"


def _answer(bounds: Bounds) -> Iterator[str]:
    name = bounds.package
    if bounds.oldest is None:
        yield f"The tests pass at no release of {name} that was tried ({counted(len(bounds.runs), 'run')})."
        yield "Get them to pass in one cell with `torchfarm run`, and name that cell with --cell."
        return
    yield f"Oldest:   {name} {bounds.oldest}"
    yield f"Newest:   {name} {bounds.newest}"
    if bounds.declared is None:
        yield f"Declared: nothing; the project does not name {name}"
    else:
        yield f"Declared: {name}{bounds.declared or ', with no bounds'}"
    for difference in bounds.differences:
        yield f"  {_difference(difference)}"
    if bounds.declared and not bounds.differences and not bounds.failed_inside:
        yield "  That agrees with what ran."
    yield f"Declare:  {bounds.requirement}"
    for run in bounds.failed_inside:
        yield f"  But {name} {run.release}, inside that range, fails in {one_line(run.cell)}."


def _difference(difference: Difference) -> str:
    releases = difference.releases
    if difference.kind == "allowed-but-fails":
        return f"Too wide: it allows {_span(releases)}, but the tests fail at {difference.seen_at}."
    if difference.kind == "refused-but-works":
        return f"Too narrow: it refuses {_span(releases)}, but the tests pass at {difference.seen_at}."
    return f"Unproven: it allows {_span(releases)}, where the tests could not be tried."


def _span(releases: Sequence[str]) -> str:
    if len(releases) <= 3:
        return ", ".join(releases)
    return f"{len(releases)} releases from {releases[0]} to {releases[-1]}"

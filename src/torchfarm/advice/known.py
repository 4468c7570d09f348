"""What advice goes by: measured results, and what each suite says about its failure."""

from pathlib import Path

from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.storage import read_for_answers
from torchfarm.facts.stack import STACK, SUPPORTING
from torchfarm.facts.suite_file import read_knowledge
from torchfarm.support import bundled


def load(path: Path | None) -> Results:
    """The given or else the published results, with the built-in suites added to their own."""
    if path is None and bundled.PUBLISHED_RESULTS.exists():
        path = bundled.PUBLISHED_RESULTS
    results = read_for_answers(path) if path else Results()
    # Stored results carry the built-in suites as they were on the day of the run.
    results.suites |= built_in_suites()
    return results


def built_in_suites() -> dict[str, Knowledge]:
    """Without those that run only in a profile of their own."""
    suites = {}
    for path in sorted(bundled.SUITES.glob("*/suite.yaml")):
        knowledge = read_knowledge(path, is_ours=True)
        if not knowledge.profiles:
            suites[path.parent.name] = knowledge
    return suites


def packages_of_interest(results: Results) -> list[str]:
    """The usual ones, the results' axes, and any that decides a suite's failure."""
    names = ["python", *STACK, *SUPPORTING]
    for cell in results.cells:
        names.extend(cell.requested)
    for knowledge in results.suites.values():
        names.extend(knowledge.packages)
    return list(dict.fromkeys(names))

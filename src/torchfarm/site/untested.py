"""The known failures that have no test. Every form of the report says that they were not reproduced."""

from collections.abc import Mapping

from torchfarm.facts.results.knowledge import Knowledge

NOT_REPRODUCED = "not reproduced"
ONLY_REPORTED = "It is known from a report alone and has no test, so no result says whether a combination has it."


def untested(suites: Mapping[str, Knowledge]) -> dict[str, Knowledge]:
    return {name: knowledge for name, knowledge in sorted(suites.items()) if not knowledge.has_test}


def untested_in_words(suites: Mapping[str, Knowledge]) -> str:
    """Names the known failures without a test in a sentence, which is empty where every suite has one."""
    names = ", ".join(untested(suites))
    if not names:
        return ""
    return f"Known from reports and {NOT_REPRODUCED}, so no result here speaks for them: {names}."

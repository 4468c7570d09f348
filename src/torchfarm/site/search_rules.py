"""The signatures and words of `diagnose`, for the page's search box."""

import re
from typing import Any

from torchfarm.advice.paste import text
from torchfarm.facts.results.knowledge import Knowledge, Signature
from torchfarm.site.patterns import for_javascript

# Each pattern with what takes its place, in order. Signatures spell paths with forward slashes.
_TIDYING: list[tuple[str | re.Pattern[str], str]] = [
    (text.COLOUR, ""),
    (text.COLOUR_REMAINS, ""),
    (r"\\+", "/"),
    *text.TYPOGRAPHY.items(),
    (text.BOX, " "),
    (text.LINE_PREFIX, "\n"),
]
_FOR_DIAGNOSE_ALONE = ("kind", "cures", "symptom_of", "device_matters", "source")


def search_rules(with_general_ones: bool) -> dict[str, Any]:
    return {
        "rules": _general_rules() if with_general_ones else [],
        "tidying": [[for_javascript(pattern), by] for pattern, by in _TIDYING],
    }


def knowledge_data(name: str, knowledge: Knowledge) -> dict[str, Any]:
    signatures = [_signature_data(signature) for signature in knowledge.signatures]
    return {"name": name, **knowledge.model_dump(mode="json"), "signatures": signatures}


def _general_rules() -> list[dict[str, Any]]:
    from torchfarm.advice.rules.rulebook import rules  # a project's report has none, and starts sooner without

    return [_rule_data(name, rule) for name, rule in rules().items() if rule.signatures]


def _rule_data(name: str, rule: Knowledge) -> dict[str, Any]:
    return {key: value for key, value in knowledge_data(name, rule).items() if value and key not in _FOR_DIAGNOSE_ALONE}


def _signature_data(signature: Signature) -> dict[str, Any]:
    return {
        "error": for_javascript(signature.error),
        "context": list(map(for_javascript, signature.context)),
        "unless": list(map(for_javascript, signature.unless)),
    }

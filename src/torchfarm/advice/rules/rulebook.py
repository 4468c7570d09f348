"""Reads the topics' YAML files."""

from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from torchfarm.facts.results.knowledge import SHIPPED, Knowledge
from torchfarm.support.yaml import read_yaml

TOPICS = ("modules", "names", "demands", "extensions", "gpus", "installers", "libraries")
ANY_OTHER = "any"


class Rule(Knowledge, extra="forbid"):
    """A kind of error, matched as a suite is. Its texts have a {placeholder} for each named group of its patterns."""

    has_test: bool = False
    unnamed: dict[str, str] = Field(default_factory=dict)
    """What stands for a group that took no part in the match. It may have {placeholders} for the others."""
    lookup: str | None = None
    """A key of `problems.LOOKUPS`."""
    lookup_decides: bool = False
    """Whether the pattern alone proves nothing, so that it is a match only if the lookup explains it."""
    hint: bool = False
    """Whether the message has too many causes to name one. Its words are then shown beside "no known failure"."""
    symptom_of: list[str] = Field(default_factory=list)
    """The suites or rules that are the answer instead, if one matches anywhere in the text. `any` stands for all."""


class Case(BaseModel, extra="forbid"):
    title: str
    cause: str
    remedy: str
    cures: list[str] = []


class Rulebook(BaseModel, extra="forbid"):
    rules: dict[str, Rule] = {}
    cases: dict[str, Case] = {}
    """What a lookup can say instead of its rule's own words."""
    facts: dict[str, str] = {}
    """Sentences that a lookup can add to a cause."""
    added: dict[str, str] = {}
    removed: dict[str, str] = {}
    """The release that added an argument or removed a name, by upstream's notes, where the index does not tell."""
    base_classes: dict[str, str] = {}
    """The library's class that somebody's own most likely inherits from, by a pattern for the latter's name."""
    wrappers: list[str] = []
    """Exceptions that only announce that an earlier one happened."""
    asides: list[str] = []
    """Frames in which an exception does not end the program."""


@cache
def rulebook() -> Rulebook:
    sections: dict[str, Any] = {}
    for topic in TOPICS:
        document = read_yaml(Path(__file__).with_name(f"{topic}.yaml"), is_ours=True)
        for name, section in document.data.items():
            sections[name] = sections[name] | section if name in sections else section
    return Rulebook.model_validate(sections, context=SHIPPED)


def rules() -> dict[str, Rule]:
    return rulebook().rules

"""Reads suite.yaml."""

import re
from pathlib import Path

from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.support.yaml import read_yaml

_OUR_KEY = re.compile(rf"""(^|\A\s*\{{?\s*)["']?({"|".join(Knowledge.model_fields)})["']? *:""", re.MULTILINE)


def is_a_suite_file(path: Path) -> bool:
    """A project's data may have the same name."""
    return (
        path.name == "suite.yaml" and path.is_file() and bool(_OUR_KEY.search(path.read_text("utf-8-sig", "replace")))
    )


def read_knowledge(path: Path, is_ours: bool = False) -> Knowledge:
    document = read_yaml(path, is_ours)
    knowledge = document.validate(Knowledge, document.data)
    knowledge.has_test = any(path.parent.rglob("*.py"))
    return knowledge

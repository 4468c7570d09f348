"""Reads suite.yaml."""

import re
from pathlib import Path

from torchfarm.facts.results.knowledge import SHIPPED, Knowledge
from torchfarm.support.yaml import read_yaml

_OUR_KEY = re.compile(rf"""(^|\A\s*\{{?\s*)["']?({"|".join(Knowledge.model_fields)})["']? *:""", re.MULTILINE)


def is_a_suite_file(path: Path) -> bool:
    """Tells a suite.yaml from a project's own data of the same name."""
    return (
        path.name == "suite.yaml" and path.is_file() and bool(_OUR_KEY.search(path.read_text("utf-8-sig", "replace")))
    )


def read_knowledge(path: Path) -> Knowledge:
    document = read_yaml(path)
    return _with_has_test(document.validate(Knowledge, document.data), path)


def read_shipped_knowledge(path: Path) -> Knowledge:
    """Reads a built-in suite's file, which the tests have checked, several times as fast."""
    return _with_has_test(Knowledge.model_validate(read_yaml(path, is_ours=True).data, context=SHIPPED), path)


def _with_has_test(knowledge: Knowledge, path: Path) -> Knowledge:
    knowledge.has_test = any(path.parent.rglob("*.py"))
    return knowledge

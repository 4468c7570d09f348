"""Reads suite.yaml."""

from pathlib import Path

from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.support.yaml import read_yaml


def read_knowledge(path: Path, is_ours: bool = False) -> Knowledge:
    document = read_yaml(path, is_ours)
    knowledge = document.validate(Knowledge, document.data)
    knowledge.has_test = any(path.parent.rglob("*.py"))
    return knowledge

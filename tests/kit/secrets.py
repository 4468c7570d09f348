import pytest

from torchfarm.support.secrets import credentials


@pytest.fixture(autouse=True)
def nothing_noted(monkeypatch):
    """A module that imports this starts each test in a process that has been given no secret."""
    monkeypatch.setattr(credentials, "_secrets", set())
    monkeypatch.setattr(credentials, "_hosts", set())
    monkeypatch.setattr(credentials, "_in_links", {})

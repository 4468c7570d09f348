from datetime import UTC, datetime

from torchfarm.facts.results.library_searches import Finding, LibrarySearch, Trial

TARGETS = ["cpu", "sm_75", "sm_86"]


def trial(version, message="AttributeError: no accelerator", **by_outcome):
    """Each keyword is an outcome, with its targets."""
    findings = [
        Finding(outcome=outcome.replace("_", "-"), targets=targets, message=message if outcome == "fails" else "")
        for outcome, targets in by_outcome.items()
    ]
    return Trial(version=version, findings=findings)


def search(library, torch, *trials, **fields):
    usual = {"job": "A model is trained", "latest": trials[0].version, "python": "3.12", "targets": TARGETS}
    usual |= {"backend": "venv", "date": datetime(2027, 1, 2, tzinfo=UTC)}
    return LibrarySearch(library=library, torch=torch, trials=list(trials), **usual | fields)

"""Finds a check among those of another run."""

import re
from collections.abc import Iterable, Mapping

from torchfarm.facts.results.own_tests import SKIPS
from torchfarm.facts.results.records import Check


class Counterparts:
    """Looks up checks by pytest's id or by name. The id stays, while a name grows a prefix when a namesake appears."""

    def __init__(self, checks: Iterable[Check]) -> None:
        """Indexes the checks. Of two checks of one test, the later stands."""
        self.by_name: dict[tuple[str, str], Check] = {}
        self.by_nodeid: dict[tuple[str, str], Check] = {}
        self.without_nodeid: dict[tuple[str, str], Check] = {}
        for check in checks:
            self.by_name[check.suite, check.test] = check
            if check.nodeid:
                self.by_nodeid[check.suite, check.nodeid] = check
                self.by_nodeid[_folder(check), check.nodeid] = check
            else:
                self.without_nodeid[check.suite, check.test] = check

    def of(self, check: Check) -> Check | None:
        nodeid = check.nodeid or ""
        if namesake := self.by_nodeid.get((check.suite, nodeid)):
            return namesake
        path, _, name = nodeid.partition("::")
        file = path.rpartition("/")[2]
        return (
            self.by_nodeid.get((_folder(check), nodeid))
            or self.by_name.get((check.suite, check.test))
            or self.without_nodeid.get((check.suite, name))
            or self.without_nodeid.get((check.suite, f"{file}::{name}"))
        )


def skips_by_nodeid(checks: Iterable[Check]) -> dict[str, Check]:
    return {check.nodeid: check for check in checks if check.nodeid and check.outcome in SKIPS}


def skipped_with_others(check: Check, skips: Mapping[str, Check]) -> Check | None:
    """Finds the skip of the test, file or folder that holds a check. A skip at collection lists none of its parts."""
    nodeid = check.nodeid or ""
    for boundary in re.finditer(r"/|::|\[", nodeid):
        if skip := skips.get(nodeid[: boundary.start()]):
            return skip
    return None


def _folder(check: Check) -> str:
    return check.suite.rpartition("/")[2]

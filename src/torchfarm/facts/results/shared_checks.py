"""A suite that no device can change runs once for a cell. Each simulated GPU has its outcome too."""

from collections.abc import Mapping

from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.records import CellResult, Check


class SharedChecks:
    def __init__(self, host: CellResult, suites: Mapping[str, Knowledge]) -> None:
        """Takes the checks to share from `host`, the cell's run on real hardware."""
        self._host = host
        self._suites = suites
        self._copies: dict[str | None, list[Check]] = {}

    def hold_for(self, cell: CellResult) -> bool:
        is_of_one_run = cell.installed == self._host.installed and cell.some_tests == self._host.some_tests
        return cell.device == "simulated" and cell.status == "ran" and is_of_one_run

    def added_to(self, checks: list[Check], suite: str | None = None) -> list[Check]:
        """Adds the shared checks, or one suite's.

        They replace a GPU's earlier copies, but no suite that it ran itself.
        """
        copies = self._copies_of(suite)
        if not copies:
            return checks
        shared_suites = {check.suite for check in copies}
        kept = [check for check in checks if not check.ran_on or check.suite not in shared_suites]
        own_suites = {check.suite for check in kept}
        return kept + [check for check in copies if check.suite not in own_suites]

    def _copies_of(self, suite: str | None) -> list[Check]:
        if suite not in self._copies:
            asked = self._suites.keys() if suite is None else self._suites.keys() & {suite}
            names = {name for name in asked if not self._suites[name].device_matters}
            shared = [check for check in self._host.checks if check.suite in names] if names else []
            self._copies[suite] = [check.model_copy(update={"ran_on": self._host.device}) for check in shared]
        return self._copies[suite]


def shared_checks_of(cells: list[CellResult], suites: Mapping[str, Knowledge]) -> SharedChecks | None:
    """Returns the shared checks of one combination's entries, or None if none of them ran on real hardware."""
    host = next((cell for cell in cells if cell.device != "simulated" and cell.status == "ran"), None)
    return SharedChecks(host, suites) if host else None

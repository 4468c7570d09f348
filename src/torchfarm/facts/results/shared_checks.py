"""A suite that no device can change runs once for a cell. Each simulated GPU has its outcome too."""

from collections.abc import Mapping
from functools import cached_property

from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.records import CellResult, Check


class SharedChecks:
    def __init__(self, host: CellResult, suites: Mapping[str, Knowledge]) -> None:
        """`host` is the cell's run on real hardware."""
        self._host = host
        self._suites = suites

    def hold_for(self, cell: CellResult) -> bool:
        is_of_one_run = cell.installed == self._host.installed and cell.some_tests == self._host.some_tests
        return cell.device == "simulated" and cell.status == "ran" and is_of_one_run

    def added_to(self, checks: list[Check]) -> list[Check]:
        """They replace a GPU's earlier copies, but no suite that it ran itself."""
        kept = [check for check in checks if not check.ran_on or check.suite not in self._shared_suites]
        own_suites = {check.suite for check in kept}
        return kept + [check for check in self._copies if check.suite not in own_suites]

    @cached_property
    def _shared_suites(self) -> set[str]:
        ran = {check.suite for check in self._host.checks}
        return {name for name in ran if name in self._suites and not self._suites[name].device_matters}

    @cached_property
    def _copies(self) -> list[Check]:
        shared = (check for check in self._host.checks if check.suite in self._shared_suites)
        return [check.model_copy(update={"ran_on": self._host.device}) for check in shared]


def shared_checks_of(cells: list[CellResult], suites: Mapping[str, Knowledge]) -> SharedChecks | None:
    """Takes the entries of one combination, and gives None if none of them ran on real hardware."""
    host = next((cell for cell in cells if cell.device != "simulated" and cell.status == "ran"), None)
    return SharedChecks(host, suites) if host else None

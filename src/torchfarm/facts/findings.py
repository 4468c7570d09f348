"""Errors that say something about a combination, where a `FarmError` says something about this machine."""

from torchfarm.facts.reason import Reason
from torchfarm.support.errors import TorchfarmError


class Incompatible(TorchfarmError):
    """A finding about a combination: one line of reason, the log behind it, and the reason as a record."""

    exit_code = 1

    def __init__(self, reason: str, log: str = "", why: Reason | None = None) -> None:
        super().__init__(reason)
        self.log = log
        self.why = why


class Unresolvable(Incompatible):
    pass


class InstallFailed(Incompatible):
    pass

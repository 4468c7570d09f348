"""A call of a function that is not there, under Wine, is neither a failure of a combination nor a pass.

It may be one that Wine lacks. It may also be one of torch's: Wine loads an extension for another torch, which Windows
would refuse, and stops only at the call.
"""

import re
from dataclasses import replace

from torchfarm.farm.suites.records import Catalog
from torchfarm.support.errors import FarmError
from torchfarm_cell.runner import events

# Wine raises the exception 0x80000100 there. ctypes gives that as a negative number.
_GAP = re.compile(r"0x80000100|WinError -2147483392")
_WORDS = "calls a function that Wine cannot find"


def set_gap_aside(event: events.Event, catalog: Catalog) -> None:
    """Turns a user's test that hit a gap in Wine into a skip. For a built-in check or an import, it raises."""
    if not isinstance(event, events.Result | events.Probed) or not event.outcome.is_failure:
        return
    outcome = event.outcome
    if not _GAP.search("\n".join([outcome.message, outcome.traceback, outcome.output])):
        return
    if isinstance(event, events.Probed):
        raise FarmError(f"importing {event.package} {_WORDS}. Run this cell on Windows.")
    if catalog.suites[event.place.suite].is_built_in:
        raise FarmError(f"the suite {event.place.suite} {_WORDS}. Run this cell on Windows.")
    event.outcome = replace(outcome, status="skipped", message=f"it {_WORDS}")

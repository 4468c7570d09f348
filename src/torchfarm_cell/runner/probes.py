"""Imports each package on an axis, since tests that never do would vouch for one that cannot be imported."""

from __future__ import annotations

import functools
import importlib

from torchfarm_cell.runner import device, outcomes
from torchfarm_cell.runner.events import Event, Outcome, Probed, Send
from torchfarm_cell.runner.packages import modules_of
from torchfarm_cell.runner.system.records import Channel, Limits


def probe(package: str, limits: Limits, emit: Send) -> None:
    answers: list[Event] = []
    ending = device.current().isolate(functools.partial(_import, package), answers.append, limits)
    emit(answers[0] if answers else Probed(package, outcomes.from_ending(ending)))


def _import(package: str, channel: Channel) -> None:
    outcome = Outcome("passed")
    try:
        for module in modules_of(package):
            importlib.import_module(module)
    except BaseException as error:
        outcome = outcomes.from_exception(error)
    channel.send(Probed(package, device.current().excuse(outcome) or outcome))

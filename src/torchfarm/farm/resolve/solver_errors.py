"""Tells whose fault a failed resolution is: that of the user's files, of the index, or of the combination."""

import re
from contextlib import suppress

from torchfarm.facts.findings import InstallFailed, Unresolvable
from torchfarm.facts.reason import Kind, Reason
from torchfarm.farm.matrix.records import Block
from torchfarm.farm.resolve import reasons
from torchfarm.farm.resolve.bad_files import fault_in_files
from torchfarm.farm.resolve.package_index import IndexRefused, PackageIndex
from torchfarm.farm.resolve.question import NO_SOLUTION, Question
from torchfarm.farm.resolve.uv import is_trouble, trouble
from torchfarm.farm.resolve.workspace import Workspace
from torchfarm.support.errors import BadInput, TorchfarmError

_FAILED_BUILD = re.compile("Failed to build|build backend returned")


def error_for(question: Question, log: str, workspace: Workspace) -> TorchfarmError:
    block = question.cell.block
    if fault := fault_in_files(log, block.packages, workspace.folder):
        return fault
    if is_trouble(log):
        return trouble(log)
    if _FAILED_BUILD.search(log):
        reason = reasons.from_build("a package failed to give its metadata", log)
        return InstallFailed(reason, log, Reason(kind=Kind.BUILD_FAILED))
    if NO_SOLUTION in log:
        return _unresolvable(question, log, workspace.index(block))
    if "Building source distributions" in log:
        return BadInput("a requirement needs a source build. Write a local path as `-e PATH`, or use from_source.")
    return trouble(log)


def _unresolvable(question: Question, log: str, index: PackageIndex) -> Unresolvable:
    if missing := _pins_without_files(question, index):
        return Unresolvable(missing[0].brief, log, missing[0])
    cell = question.cell
    reason, why = reasons.from_resolver(log, cell.python, question.pins, question.system)
    if _could_be_built(why, cell.block, index):
        reason += f"; to build it, add `from_source: [{why.package}]` to the block"
    return Unresolvable(reason, log, why)


def _pins_without_files(question: Question, index: PackageIndex) -> list[Reason]:
    """The index's pages say this more plainly than uv does."""
    missing = []
    try:
        index.check_address()
        for name, version in question.pins.items():
            if why := reasons.missing_file(question.cell, name, version, index, question.system):
                missing.append(why)
    except IndexRefused:
        return []
    return missing


def _could_be_built(why: Reason, block: Block, index: PackageIndex) -> bool:
    lacks_a_linux_wheel = why.kind == Kind.NO_WHEEL and not why.system
    if lacks_a_linux_wheel and why.package and why.package not in block.from_source:
        with suppress(IndexRefused):
            return any(file.is_source for file in index.files(why.package))
    return False

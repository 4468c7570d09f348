"""Tells whose fault a failed resolution is: that of the user's files, of the index, or of the combination."""

import re
from contextlib import suppress

from torchfarm.facts.findings import Unresolvable
from torchfarm.facts.reason import Kind, Reason
from torchfarm.farm.matrix.records import Block
from torchfarm.farm.resolve import reasons
from torchfarm.farm.resolve.bad_files import fault_in_files
from torchfarm.farm.resolve.package_index import IndexRefused, PackageIndex
from torchfarm.farm.resolve.question import Question
from torchfarm.farm.resolve.uv import is_trouble, trouble
from torchfarm.farm.resolve.uv_log import NO_SOLUTION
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
        return reasons.build_error("a package failed to give its metadata", log)
    if NO_SOLUTION in log:
        return _unresolvable(question, log, workspace.index(block))
    if "Building source distributions" in log:
        return BadInput("a requirement needs a source build. Write a local path as `-e PATH`, or use from_source.")
    return trouble(log)


def _unresolvable(question: Question, log: str, index: PackageIndex) -> Unresolvable:
    cell = question.cell
    with suppress(IndexRefused):  # the index's pages say what is missing more plainly than uv does
        index.check_address()
        if missing := list(question.missing_files(index)):
            return Unresolvable(missing[0].brief, log, missing[0])
    reason, why = reasons.from_resolver(log, cell.python, question.pins, question.system)
    if _could_be_built(why, cell.block, index):
        reason += f"; to build it, add `from_source: [{why.package}]` to the block"
    return Unresolvable(reason, log, why)


def _could_be_built(why: Reason, block: Block, index: PackageIndex) -> bool:
    lacks_a_wheel_here = why.kind == Kind.NO_WHEEL and not why.system
    if lacks_a_wheel_here and why.package and why.package not in block.from_source:
        with suppress(IndexRefused):
            return any(file.is_source for file in index.files(why.package))
    return False

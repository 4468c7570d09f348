"""A plan: cells with their locks. Saved to a file, it lets every shard work from one state of the index."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, Field

from torchfarm.facts.findings import Incompatible, InstallFailed
from torchfarm.facts.gpus.gpu_list import in_order
from torchfarm.facts.locks import Lock, Pin, SystemLock
from torchfarm.facts.reason import Kind, Reason, Stage
from torchfarm.facts.results.migration import failed_stage
from torchfarm.facts.results.records import CellResult, PlannedCell, Status, now
from torchfarm.facts.systems import systems_in_order
from torchfarm.farm.environments import host
from torchfarm.farm.matrix.records import Block, Cell, Matrix
from torchfarm.farm.matrix.requirements import fill_in
from torchfarm.farm.matrix.values import parse_value
from torchfarm.farm.resolve.resolver import Resolver
from torchfarm.farm.resolve.workspace import Workspace
from torchfarm.support import system
from torchfarm.support.errors import BadInput, FarmError
from torchfarm.support.files import digest, write_atomically
from torchfarm.support.processes import in_parallel
from torchfarm.support.secrets.credentials import without_login

_FORMAT = 1
_LOG_KEPT = 8000
_INDEX_NAME = re.compile(r"^[\w-]+=")


@dataclass(frozen=True)
class Step:
    """A cell in a plan. It has its lock, or its result already, or neither until it is resolved."""

    cell: Cell
    lock: Lock | None = None
    metadata_allows: bool | None = None
    seconds: float = 0
    result: CellResult | None = None
    systems: dict[str, SystemLock] = field(default_factory=dict)
    inputs: str = ""
    """The digest of the user's files from which it was resolved."""

    @property
    def pins(self) -> Sequence[Pin]:
        return self.lock.pins if self.lock else ()

    @property
    def farm_error(self) -> CellResult | None:
        """Its result, if that tells of the index or the disk and not of the cell."""
        return self.result if self.result and self.result.status == "error" else None


def planned(cell: Cell) -> PlannedCell:
    block = cell.block
    return PlannedCell(
        id=cell.id,
        requested=cell.requested,
        profile=cell.profile,
        force=block.force,
        from_source=block.from_source,
        as_of=block.as_of,
        simulate_gpus=list(cell.simulate_gpus),
        cpu=block.cpu,
        system=system.NAME,
        wine=system.wine(),
    )


def failure(step: Step, error: Exception, stages: dict[Stage, float], workspace: Workspace) -> CellResult:
    scrubber = workspace.scrubber(step.cell.block)
    status: Status = "error"
    log, why = None, Reason(kind=Kind.FARM_ERROR)
    if isinstance(error, Incompatible):
        status = "install-failed" if isinstance(error, InstallFailed) else "unresolvable"
        log = scrubber.log(error.log)[-_LOG_KEPT:] or None
        why = error.why or Reason(kind=Kind.INSTALL_FAILED if status == "install-failed" else Kind.UNKNOWN)
    needs = why.needs and scrubber.log(why.needs)  # it may be a link with a login in it
    return CellResult(
        **dict(planned(step.cell)),
        status=status,
        reason=" ".join(scrubber.log(_in_words(error)).split()),
        why=why.model_copy(update={"stage": failed_stage(status, stages), "needs": needs}),
        log=log,
        lock=step.lock,
        metadata_allows=False if status == "unresolvable" else step.metadata_allows,
        stages=stages,
        date=now(),
    )


def _in_words(error: Exception) -> str:
    if not isinstance(error, OSError):
        return str(error)
    what = f"{error.strerror}: {error.filename}" if error.filename else error.strerror or str(error)
    return f"{what}. Check that the disk has room and is writable, then run again."


def resolve_all(steps: Sequence[Step], resolver: Resolver) -> list[Step]:
    for step in steps:
        for text in step.cell.block.env.values():
            fill_in(text)  # refuses an unset variable before any work is done
    with in_parallel(lambda step: _resolved(step, resolver), steps, resolving_threads()) as finished:
        by_id = {step.cell.id: step for step in finished}
    return [by_id[step.cell.id] for step in steps]


def resolve_one(cell: Cell, resolver: Resolver) -> Step:
    return resolve_all([Step(cell)], resolver)[0]


def resolving_threads() -> int:
    return min(8, 2 * host.cores())


def _resolved(step: Step, resolver: Resolver) -> Step:
    started = time.monotonic()
    scrubber = resolver.workspace.scrubber(step.cell.block)
    inputs = ""
    try:
        inputs = resolver.inputs(step.cell)
        if inputs == step.inputs and _still_holds(step, resolver):
            return step
        resolution = resolver.resolve(step.cell)
    except (Incompatible, FarmError, OSError) as error:
        result = failure(Step(step.cell), error, {"resolve": seconds_since(started)}, resolver.workspace)
        return Step(step.cell, result=result, inputs=inputs)
    except BadInput as error:
        raise BadInput(scrubber.log(str(error))) from None
    return Step(step.cell, resolution.lock, resolution.metadata_allows, seconds_since(started), inputs=inputs)


def _still_holds(step: Step, resolver: Resolver) -> bool:
    """Whether a plan's answer stands. A refusal has no lock that would show a change in a local package."""
    if step.lock:
        return resolver.is_current(step.cell, step.lock)
    return step.result is not None and not step.cell.block.has_files_or_links


def unused_indexes(steps: Sequence[Step], workspace: Workspace) -> list[str]:
    """Lists the indexes that have none of the packages. uv passes over a mistyped one in silence."""
    used: dict[str, bool] = {}
    for step in steps:
        for typed in step.cell.block.indexes:
            if step.lock and not used.get(typed):
                address = _INDEX_NAME.sub("", fill_in(typed))
                used[typed] = workspace.index(step.cell.block).lists_any(address, step.lock.versions)
    unused = [typed for typed, is_used in used.items() if not is_used]
    return [without_login(typed).partition("?")[0] for typed in unused]


def seconds_since(started: float) -> float:
    return round(time.monotonic() - started, 2)


class _SavedStep(BaseModel):
    id: str
    requested: dict[str, str]
    block: int
    lock: Lock | None
    metadata_allows: bool | None
    seconds: float
    result: CellResult | None
    simulate_gpus: tuple[str, ...] = ()
    resolve_for: tuple[str, ...] = ()
    systems: dict[str, SystemLock] = {}
    inputs: str = ""


class _SavedPlan(BaseModel):
    plan_format: int
    matrix: str
    profile: str
    system: str = "linux"
    cells: list[_SavedStep] = Field(min_length=1)


def check_place_for_plan(path: Path) -> None:
    """Refuses a path at which the plan would replace anything but an earlier plan."""
    if path.is_dir():
        raise BadInput(f"--out {path}: is a folder. Name a file, such as plan.json.")
    if path.is_file() and path.stat().st_size and b'"plan_format"' not in path.read_bytes():
        raise BadInput(f"--out {path}: is not a plan, and would be replaced. Name another file, or remove this one.")


def save_plan(steps: Sequence[Step], matrix: Matrix, profile: str, path: Path) -> None:
    cells = [_saved(step, matrix.profiles[profile]) for step in steps]
    plan = _SavedPlan(
        plan_format=_FORMAT, matrix=digest(matrix.document.data), profile=profile, system=system.NAME, cells=cells
    )
    write_atomically(path, plan.model_dump_json())


def _saved(step: Step, blocks: list[Block]) -> _SavedStep:
    """Returns a step as it is saved. After an error of the farm's, the cell is left for its shard to resolve."""
    return _SavedStep(
        id=step.cell.id,
        requested=step.cell.requested,
        block=blocks.index(step.cell.block),
        simulate_gpus=step.cell.simulate_gpus,
        resolve_for=step.cell.resolve_for,
        systems=step.systems,
        inputs=step.inputs,
        lock=step.lock,
        metadata_allows=step.metadata_allows,
        seconds=step.seconds,
        result=None if step.farm_error else step.result,
    )


def load_plan(path: Path, matrix: Matrix) -> list[Step]:
    try:
        plan = _SavedPlan.model_validate_json(path.read_bytes())
    except OSError as error:
        raise BadInput(f"--plan {path}: cannot be read ({error.strerror}). Check the path.") from None
    except ValueError:
        raise BadInput(f"--plan {path}: is truncated or not a plan. Make one with `torchfarm plan --out`.") from None
    if plan.plan_format != _FORMAT or plan.matrix != digest(matrix.document.data):
        raise BadInput(f"--plan {path}: was made from another matrix than {matrix.document.path}. Make it again.")
    steps = []
    for saved in plan.cells:
        try:
            values = {name: parse_value(text) for name, text in saved.requested.items()}
            block = matrix.profiles[plan.profile][saved.block]
        except (LookupError, ValueError):
            raise BadInput(f"--plan {path}: its cell {saved.id} is none of the matrix's. Make it again.") from None
        gpus = in_order(saved.simulate_gpus)
        systems = systems_in_order(saved.resolve_for)
        cell = Cell(saved.id, plan.profile, values, block, gpus, systems).on_this_system()
        if plan.system != system.NAME:  # its locks are of no use here, but every shard still has the same cells
            steps.append(Step(cell))
            continue
        steps.append(
            Step(cell, saved.lock, saved.metadata_allows, saved.seconds, saved.result, saved.systems, saved.inputs)
        )
    return steps

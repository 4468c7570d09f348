"""`torchfarm run`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from torchfarm.cli import options
from torchfarm.cli.ending import exit_code, publish, strict_exit_code
from torchfarm.cli.options import FailOn
from torchfarm.facts.results.changes import regressions
from torchfarm.facts.results.merge import check_comparable
from torchfarm.facts.results.previous import read_previous
from torchfarm.facts.results.records import CellResult, Results
from torchfarm.farm.environments import host
from torchfarm.farm.matrix.cells import select
from torchfarm.farm.run.collected_files import CollectedFiles
from torchfarm.farm.run.contents_recording import recording_for
from torchfarm.farm.run.order import parse_shard, shard_of
from torchfarm.farm.run.plan import Step, load_plan, planned, resolve_all, unused_indexes
from torchfarm.farm.run.progress import say
from torchfarm.farm.run.project_name import project_name
from torchfarm.farm.run.project_source import project_source
from torchfarm.farm.run.recorder import Recorder
from torchfarm.farm.run.session import Session, open_session
from torchfarm.farm.run.settings import Settings
from torchfarm.farm.suites.records import Catalog
from torchfarm.farm.suites.selection import has_selected_test, may_select, with_arguments
from torchfarm.site.site import open_report
from torchfarm.support import system
from torchfarm.support.errors import BadInput, FarmError
from torchfarm.support.text import counted

_MOST_LISTED = 200

OnResult = Callable[[CellResult], None]


def run(
    matrix: options.Matrix = None,
    profile: options.Profile = "default",
    cells: options.Cells = None,
    suites: options.Suites = None,
    backend: options.Backend = options.BackendName.auto,
    out: options.Out = Path("reports"),
    jobs: options.Jobs = None,
    timeout: options.Timeout = 300,
    memory: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="For one test, or a whole container. Default: 80% of RAM, split among jobs."),
    ] = None,
    shard: options.Shard = None,
    plan: Annotated[Path | None, typer.Option(metavar="FILE", help="Cells and locks from `plan --out`.")] = None,
    max_disk: options.MaxDisk = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Ignore stored results.")] = False,
    gpus: options.Gpus = None,
    base_image: options.BaseImage = None,
    previous: options.Previous = None,
    fail_on: options.Failing = options.FailOn.failure,
    strict: options.Strict = False,
    simulate_gpus: options.SimulateGpus = None,
    details: options.Details = False,
    collect: options.Collect = None,
    pytest_args: options.PytestArguments = None,
) -> None:
    arguments = options.pytest_arguments(pytest_args)
    settings = Settings(
        backend=backend,
        base_image=base_image,
        gpus=gpus,
        jobs=jobs,
        timeout=timeout,
        fresh=fresh,
        collect=options.patterns_to_collect(collect),
        memory=options.size(memory, "--memory"),
        max_disk=options.size(max_disk, "--max-disk"),
        shell_options=options.for_shell(matrix, backend, gpus),
    )
    simulated = options.simulated_gpus(simulate_gpus)
    part = parse_shard(shard) if shard else None
    # What a partial run leaves out is not taken to be gone.
    is_partial = bool(cells or suites or arguments) or simulated is not None
    selects = may_select(arguments)
    folder = open_report(out)
    given = read_previous(previous) if previous else None

    with open_session(matrix) as session:
        chosen = _choose_cells(session, profile, plan, cells or [], simulated)
        settings = replace(
            settings,
            simulates=any(step.cell.simulate_gpus for step in chosen),
            recording=recording_for(session.matrix, session.workspace, out, previous, fresh),
            collect_to=session.workspace.scratch / "files",
        )
        profile = chosen[0].cell.profile  # a plan brings its own
        catalog = with_arguments(session.catalog(suites or [], settings.simulates, profile), arguments)
        steps = shard_of(chosen, *part) if part else chosen
        farm = session.farm(catalog, settings, len(steps))
        farm.check_devices(step.cell for step in steps)  # before the wait for the index
        start = Results(planned=[planned(step.cell) for step in chosen], suites=catalog.knowledge)
        recorder = Recorder(folder, start, _ids(steps), given, is_partial, some_tests=bool(suites) or selects)
        on_result = _keeping_files(recorder, settings)
        with _keeping_finished_cells(recorder):
            resolved = _resolve(session, steps, from_a_plan=bool(plan))
            _name_the_project(recorder, session, resolved)
            baseline = recorder.baseline
            with _once_a_test_is_selected(on_result, catalog) if selects else nullcontext(on_result) as take:
                farm.run(resolved, take, baseline if previous or fail_on == FailOn.regression else None)
        others_install = _others_install(session, recorder, chosen)

    # A regression stays marked as unreported until the exit code has told of it, and an error may yet prevent that.
    unreported = fail_on == FailOn.regression and bool(regressions(recorder.results(), baseline))
    results = recorder.compared(unreported)
    if settings.recording:
        settings.recording.write_into(out)
    publish(results, folder, whole=not shard, details=details, adds=recorder.some_tests)
    code = exit_code(results, baseline, fail_on, others_install)
    if strict:
        code |= strict_exit_code(results, baseline if previous else Results(), whole=not shard)
    _raise_errors(recorder.errors)
    if unreported:
        recorder.write(unreported=False)
    raise typer.Exit(code)


def _choose_cells(
    session: Session, profile: str, plan: Path | None, globs: list[str], simulated: tuple[str, ...] | None
) -> list[Step]:
    """Returns the cells to run. Where `simulated` is None, each keeps the GPUs that the matrix gives it."""
    offered = load_plan(plan, session.matrix) if plan else [Step(cell) for cell in session.cells(profile)]
    ids = select(_ids(offered), globs, "--cell")
    chosen = [step for step in offered if step.cell.id in ids]
    if simulated is None:
        return chosen if system.IS_LINUX else _without_simulation(chosen)
    return [replace(step, cell=step.cell.on_gpus(simulated)) for step in chosen]


def _without_simulation(steps: list[Step]) -> list[Step]:
    """Leaves out the cells that were meant for simulated GPUs alone, unless a real GPU can run them."""
    simulating = [step for step in steps if step.cell.block.simulate_gpus]
    left_out = [step for step in simulating if not step.cell.block.cpu and not host.gpus()]
    if len(left_out) == len(steps):
        system.require_linux("a simulated GPU", "These cells have `cpu: false`, and so nothing to run on.")
    if simulating:
        with_them = f", and with them {counted(len(left_out), 'cell')} with `cpu: false`" if left_out else ""
        say(f"Simulated GPUs need Linux, so on {system.TITLE} they are left out{with_them}.")
    return [step for step in steps if step not in left_out]


def _keeping_files(recorder: Recorder, settings: Settings) -> OnResult:
    """Returns the function that records each result, and with --collect its files."""
    files = CollectedFiles(recorder.out, settings.collect_to)
    if not settings.collect:
        return recorder.add
    files.check(recorder.cells)

    def keep(entry: CellResult) -> None:
        files.keep(entry)
        recorder.add(entry)

    return keep


@contextmanager
def _once_a_test_is_selected(on_result: OnResult, catalog: Catalog) -> Iterator[OnResult]:
    """Holds results back until a test has been selected, so that a mistyped argument leaves the folder alone."""
    waiting: list[CellResult] = []
    has_one = False

    def take(entry: CellResult) -> None:
        nonlocal has_one
        has_one = has_one or has_selected_test(catalog, entry)
        waiting.append(entry)
        while has_one and waiting:
            on_result(waiting.pop(0))

    yield take
    if any(entry.status == "ran" for entry in waiting):
        raise BadInput("the arguments after -- select no test. Check them.")
    for entry in waiting:
        on_result(entry)


@contextmanager
def _keeping_finished_cells(recorder: Recorder) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        if recorder.finished:
            recorder.write()
        say(f"Interrupted with {counted(len(recorder.finished), 'cell')} kept. The same command resumes.")
        raise


def _resolve(session: Session, steps: list[Step], from_a_plan: bool) -> list[Step]:
    heading = f"Resolving {counted(len(steps), 'cell')}:"
    say("\n  ".join([heading, *_ids(steps[:_MOST_LISTED])]))
    resolved = session.resolve(steps)
    if not from_a_plan:
        for address in unused_indexes(resolved, session.workspace):
            say(f"warning: no package comes from the index {address}. Check its address.")
    return resolved


def _name_the_project(recorder: Recorder, session: Session, resolved: list[Step]) -> None:
    """Names the project in the results, and forgets any earlier results that are another project's."""
    start = recorder.start
    start.project, start.owner_is_known = project_name(session.matrix, [step.lock for step in resolved if step.lock])
    start.project_source = project_source(start.project, resolved, session.workspace)
    check_comparable(recorder.previous or Results(), start)
    recorder.out.forget_other_projects(start)


def _others_install(session: Session, recorder: Recorder, chosen: list[Step]) -> bool:
    """Tells whether a cell of another shard resolves. It looks only if nothing in this shard installs."""
    results = recorder.results()
    if not (results.project and results.installs_nowhere):
        return False
    others = [step for step in chosen if step.cell.id not in recorder.cells]
    return any(resolve_all([step], session.resolver)[0].lock for step in others)


def _raise_errors(errors: list[CellResult]) -> None:
    for entry in errors:
        if entry.is_shadowed:
            raise BadInput(f"{entry.id}: {entry.reason}")
    if errors:
        raise FarmError(f"{counted(len(errors), 'cell')} could not be run: {errors[0].reason}")


def _ids(steps: list[Step]) -> list[str]:
    return [step.cell.id for step in steps]

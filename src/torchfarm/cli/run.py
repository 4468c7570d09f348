"""`torchfarm run`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from torchfarm.cli import options
from torchfarm.cli.ending import exit_code, publish, strict_exit_code
from torchfarm.cli.options import FailOn
from torchfarm.facts.results.changes import regressions
from torchfarm.facts.results.out_folder import OutFolder
from torchfarm.facts.results.previous import read_previous
from torchfarm.facts.results.records import CellResult, Results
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
from torchfarm.farm.suites.selection import selects_nothing, with_arguments
from torchfarm.site.site import open_report
from torchfarm.support.errors import BadInput, FarmError
from torchfarm.support.text import counted

_MOST_LISTED = 200


@dataclass(frozen=True)
class Request:
    """The command line, parsed."""

    pytest_arguments: list[str]
    settings: Settings
    profile: str
    plan: Path | None
    cells: list[str]
    suites: list[str]
    simulated_gpus: tuple[str, ...] | None
    """None leaves each cell those of the matrix."""
    shard: tuple[int, int] | None
    out: Path
    previous: str | None
    fail_on: FailOn
    strict: bool
    details: bool

    @property
    def is_partial(self) -> bool:
        """What it leaves out is not taken to be gone."""
        return bool(self.cells or self.suites or self.pytest_arguments) or self.simulated_gpus is not None


@dataclass(frozen=True)
class Past:
    out: OutFolder
    baseline: Results
    """What this run is compared with: --previous, or else what --out holds."""


def run(
    matrix: options.Matrix = None,
    profile: options.Profile = "default",
    cells: options.Cells = None,
    suites: options.Suites = None,
    backend: options.Backend = options.BackendName.auto,
    out: options.Out = Path("reports"),
    jobs: Annotated[int | None, typer.Option(min=1, max=1024, metavar="N", help="Cells tested at once.")] = None,
    timeout: options.Timeout = 300,
    memory: Annotated[str | None, typer.Option(metavar="SIZE", help="The most that one test may use.")] = None,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Run one of N parts, counting from 1.")] = None,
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
    request = Request(
        pytest_arguments=options.pytest_arguments(pytest_args),
        settings=Settings(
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
        ),
        profile=profile,
        plan=plan,
        cells=cells or [],
        suites=suites or [],
        simulated_gpus=options.simulated_gpus(simulate_gpus),
        shard=parse_shard(shard) if shard else None,
        out=out,
        previous=previous,
        fail_on=fail_on,
        strict=strict,
        details=details,
    )

    past = _read_past(request)
    with open_session(matrix) as session:
        chosen = _choose_cells(request, session)
        settings = _complete_settings(request, session, chosen, past)
        catalog = _choose_suites(request, session, chosen)
        shard_cells = _take_shard(request, chosen)
        farm = session.farm(catalog, settings, len(shard_cells))
        recorder = _start_results(request, past, catalog, chosen, shard_cells)
        on_result = _keeping_files(recorder, settings)
        with _keeping_finished_cells(recorder):
            resolved = _resolve(request, session, shard_cells)
            _name_the_project(recorder.start, session, resolved)
            farm.run(resolved, on_result)
        others_install = _others_install(session, recorder, chosen)
    raise typer.Exit(_finish(request, past, catalog, settings, recorder, others_install))


def _read_past(request: Request) -> Past:
    out = open_report(request.out)
    if request.previous:
        return Past(out, baseline=read_previous(request.previous))
    return Past(out, baseline=out.earlier)


def _choose_cells(request: Request, session: Session) -> list[Step]:
    if request.plan:
        offered = load_plan(request.plan, session.matrix)
    else:
        offered = [Step(cell) for cell in session.cells(request.profile)]
    ids = select(_ids(offered), request.cells, "--cell")
    chosen = [step for step in offered if step.cell.id in ids]
    if request.simulated_gpus is None:
        return chosen
    return [step.on_gpus(request.simulated_gpus) for step in chosen]


def _complete_settings(request: Request, session: Session, chosen: list[Step], past: Past) -> Settings:
    """Adds what the command line alone does not tell."""
    given = request.settings
    recording = recording_for(session.matrix, session.workspace, request.out, request.previous, given.fresh, say)
    settings = replace(
        given, simulates=_simulates(chosen), recording=recording, collect_to=session.workspace.scratch / "files"
    )
    if request.previous or request.fail_on == FailOn.regression:
        settings = replace(settings, compared_with=past.baseline)
    return settings


def _choose_suites(request: Request, session: Session, chosen: list[Step]) -> Catalog:
    profile = chosen[0].cell.profile  # a plan brings its own
    catalog = session.catalog(request.suites, _simulates(chosen), profile)
    return with_arguments(catalog, request.pytest_arguments)


def _take_shard(request: Request, chosen: list[Step]) -> list[Step]:
    if request.shard:
        return shard_of(chosen, *request.shard)
    return chosen


def _start_results(request: Request, past: Past, catalog: Catalog, chosen: list[Step], shard: list[Step]) -> Recorder:
    start = Results(planned=[planned(step.cell) for step in chosen], suites=catalog.knowledge)
    return Recorder(
        past.out,
        start,
        cells=_ids(shard),
        previous=past.baseline,
        partial=request.is_partial,
        some_tests=bool(request.suites),
    )


def _keeping_files(recorder: Recorder, settings: Settings) -> Callable[[CellResult], None]:
    """Gives what takes each result, and with --collect its files."""
    files = CollectedFiles(recorder.out, settings.collect_to)
    if not settings.collect:
        return recorder.add
    files.check(recorder.cells)

    def keep(entry: CellResult) -> None:
        files.keep(entry)
        recorder.add(entry)

    return keep


@contextmanager
def _keeping_finished_cells(recorder: Recorder) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        if recorder.finished:
            recorder.write()
        say(f"Interrupted with {counted(len(recorder.finished), 'cell')} kept. The same command resumes.")
        raise


def _resolve(request: Request, session: Session, steps: list[Step]) -> list[Step]:
    heading = f"Resolving {counted(len(steps), 'cell')}:"
    say("\n  ".join([heading, *_ids(steps[:_MOST_LISTED])]))
    resolved = session.resolve(steps)
    if not request.plan:
        for address in unused_indexes(resolved, session.workspace):
            say(f"warning: no package comes from the index {address}. Check its address.")
    return resolved


def _name_the_project(results: Results, session: Session, resolved: list[Step]) -> None:
    results.project = project_name(session.matrix, [step.lock for step in resolved])
    results.project_source = project_source(results.project, resolved, session.workspace)


def _others_install(session: Session, recorder: Recorder, chosen: list[Step]) -> bool:
    """A shard in which nothing installs asks whether that is so for the whole run."""
    results = recorder.results()
    if not (results.project and results.installs_nowhere):
        return False
    others = [step for step in chosen if step.cell.id not in recorder.cells]
    return any(resolve_all([step], session.resolver)[0].lock for step in others)


def _finish(
    request: Request, past: Past, catalog: Catalog, settings: Settings, recorder: Recorder, others_install: bool
) -> int:
    """Writes the report, and gives the exit code."""
    # A regression stays marked as unreported until the exit code has told of it, and an error may yet prevent that.
    unreported = request.fail_on == FailOn.regression and bool(regressions(recorder.results(), past.baseline))
    results = recorder.compared(unreported)
    if request.pytest_arguments and selects_nothing(catalog, results):
        raise BadInput("the arguments after -- select no test. Check them.")
    if settings.recording:
        settings.recording.write_into(request.out)
    publish(results, past.out, not request.shard, request.details, adds=recorder.may_be_a_selection)
    code = _exit_code(request, past, results, others_install)
    _raise_errors(recorder.errors)
    if unreported:
        recorder.write(unreported=False)
    return code


def _exit_code(request: Request, past: Past, results: Results, others_install: bool) -> int:
    code = exit_code(results, past.baseline, request.fail_on, others_install)
    if request.strict:
        previous = past.baseline if request.previous else Results()
        code |= strict_exit_code(results, previous, whole=not request.shard)
    return code


def _raise_errors(errors: list[CellResult]) -> None:
    for entry in errors:
        if entry.is_shadowed:
            raise BadInput(f"{entry.id}: {entry.reason}")
    if errors:
        raise FarmError(f"{counted(len(errors), 'cell')} could not be run: {errors[0].reason}")


def _ids(steps: list[Step]) -> list[str]:
    return [step.cell.id for step in steps]


def _simulates(steps: list[Step]) -> bool:
    return any(step.cell.simulate_gpus for step in steps)

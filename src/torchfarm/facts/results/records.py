"""The records of results.json. They hold no path, index address or credential of the machine that ran."""

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from functools import lru_cache
from operator import attrgetter
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SerializationInfo,
    TypeAdapter,
    model_validator,
)
from pydantic.dataclasses import dataclass

from torchfarm.facts.locks import Lock, SystemLock
from torchfarm.facts.reason import Kind, Reason, Stage
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.library_searches import LibrarySearch
from torchfarm.facts.results.migration import reason_of_sentence
from torchfarm.facts.systems import ON_LINUX, Host, SystemName

FORMAT = 1
IMPORT_PROBES = "package-imports"
"""The suite of the axes' packages that cannot be imported. Those that can are not listed."""
WHOLE_SESSION = "pytest session"
"""The name of a check that tells how pytest failed outside any test."""

Role = Literal["probe", "repro", "fix", "check"]
Outcome = Literal[
    "passed", "failed", "reproduced", "not-affected", "blocked", "needs-gpu", "skipped", "crashed", "timeout"
]
Status = Literal["ran", "unresolvable", "install-failed", "error"]
# Both are left out of a file for Linux.
RunsOn = Annotated[SystemName, Field(exclude_if=lambda name: name == "linux")]
WineVersion = Annotated[str | None, Field(exclude_if=lambda version: version is None)]
# A sweep has a few thousand different texts among its hundred thousand checks.
SharedText = Annotated[str, AfterValidator(sys.intern)]

FAILURES: tuple[Outcome, ...] = ("failed", "crashed", "timeout")
# The other outcomes and statuses (blocked, skipped, needs-gpu, the farm's error) show nothing.
GOOD = ("passed", "not-affected", "ran")
BAD = (*FAILURES, "reproduced", "unresolvable", "install-failed")

UNDATED = datetime.min.replace(tzinfo=UTC)
_DATE: TypeAdapter[datetime] = TypeAdapter(AwareDatetime)


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class Record(BaseModel):
    # Fields that a later release adds survive a merge by this one.
    model_config = ConfigDict(extra="allow", ser_json_inf_nan="constants")


@lru_cache(maxsize=1024)
def _parsed_date(text: str) -> datetime:
    return _DATE.validate_python(text)


def _shared_date(given: Any) -> Any:
    """Parses a date through a cache, so that the checks of a session share one object."""
    return _parsed_date(given) if type(given) is str else given


@dataclass(slots=True, kw_only=True, config=ConfigDict(ser_json_inf_nan="constants"))
class Check:
    """The outcome of one test. It has the methods of a `Record`, and slots, which take a fifth of the memory."""

    suite: SharedText
    test: SharedText
    role: Role
    outcome: Outcome
    stand_in: SharedText | None = None
    message: SharedText | None = None
    traceback: SharedText | None = None
    kernel: SharedText | None = None
    anyattn_covers: bool = False
    """Whether this is a probe whose failure does not matter to someone who uses anyattn."""
    nodeid: SharedText | None = None
    """pytest's own id for the test."""
    shapes_only: bool = False
    """Whether the simulated GPU had no values for it, so that it checked shapes and dtypes in the place of numbers."""
    simulator_gap: str | None = None
    """The call that the simulator lacks, which ended this test as `needs-gpu`."""
    ran_on: str | None = None
    """`cpu` in a GPU's entry, for a suite whose failure no device can change. It ran once for the cell."""
    flaky: bool = False
    """Whether it failed, then passed when run again. The message, traceback and output are those of the failure."""
    output: SharedText | None = None
    """What a failing test printed and logged."""
    rerun: SharedText | None = None
    """For a failing test: the shell command that runs it again, in this cell and on this device."""
    seconds: float = 0
    date: Annotated[AwareDatetime, BeforeValidator(_shared_date)] | None = None
    model_extra: Annotated[dict[str, Any] | None, Field(exclude=True)] = None
    """The fields that a later release added."""

    @model_validator(mode="before")
    @staticmethod
    def _with_extra_apart(given: Any) -> Any:
        if type(given) is not dict or _CHECK_FIELDS.issuperset(given):
            return given
        return given | {"model_extra": {name: given[name] for name in given if name not in _CHECK_FIELDS}}

    @staticmethod
    def model_validate(fields: Mapping[str, Any]) -> "Check":
        return _CHECK.validate_python(fields)

    def model_dump(self, **options: Any) -> dict[str, Any]:
        fields: dict[str, Any] = _CHECK.dump_python(self, **options)
        return fields | self.model_extra if self.model_extra and "include" not in options else fields

    def model_copy(self, update: Mapping[str, Any]) -> "Check":
        copy = object.__new__(Check)
        for name in Check.__dataclass_fields__:
            setattr(copy, name, update[name] if name in update else getattr(self, name))
        return copy

    @property
    def full_name(self) -> str:
        return f"{self.suite}::{self.test}"

    @property
    def fails_the_run(self) -> bool:
        return self.role in ("fix", "check") and self.outcome in FAILURES

    @property
    def is_good(self) -> bool:
        return self.outcome in GOOD

    @property
    def is_bad(self) -> bool:
        return self.outcome in BAD


_CHECK = TypeAdapter(Check)
_CHECK_FIELDS = frozenset(field.name for field in dataclasses.fields(Check)) - {"model_extra"}
apart_from_time = attrgetter(*sorted(_CHECK_FIELDS - {"seconds", "date"}))
"""Gives a key that is equal for checks that differ only in when they ran and for how long."""


def _with_extra_fields(checks: list[Check], info: SerializationInfo) -> Any:
    options = {"mode": info.mode, "exclude_defaults": info.exclude_defaults}
    return [check.model_dump(**options) if check.model_extra else check for check in checks]


def function_of(test: str) -> str:
    """Returns a test's name without its file, class and parameters."""
    return test.partition("[")[0].rpartition("::")[2]


def is_sound(checks: Sequence[Check]) -> bool:
    """Tells whether checks ran with none bad or blocked. Only then does an unlisted import probe mean a pass."""
    return bool(checks) and not any(check.is_bad or check.outcome == "blocked" for check in checks)


class Gpu(Record):
    name: str
    driver: str | None = None
    capability: str | None = None
    """The compute capability, as in "12.0"."""


class Key(NamedTuple):
    """The identity of a result: one combination on one kind of device and one host."""

    cell: str
    device: str = "cpu"
    host: Host = ON_LINUX

    def __str__(self) -> str:
        """Names the cell, and where it ran unless that is Linux's CPU."""
        device = "" if self.device == "cpu" else f" on {self.device}"
        return f"{self.cell}{device}{self.host.under}"

    @property
    def address(self) -> str:
        """The key's name in links, as in `ID`, `ID@H100` or `ID+wine`."""
        host = "" if self.host == ON_LINUX else f"+{self.host.word.lower()}"
        device = "" if self.device == "cpu" else f"@{self.device}"
        return f"{self.cell}{host}{device}"


class PlannedCell(Record):
    id: str
    requested: dict[str, str] = {}
    profile: str | None = None
    force: bool = False
    from_source: list[str] = []
    as_of: date | None = None
    simulate_gpus: list[str] = []
    """The architectures on which it was meant to run too."""
    cpu: bool = True
    """False if it was meant for its GPUs alone."""
    system: RunsOn = "linux"
    wine: WineVersion = None
    """Wine's version, if that stands in for Windows."""

    @property
    def host(self) -> Host:
        return Host(self.system, self.wine is not None)

    @property
    def plan_key(self) -> tuple[str, SystemName]:
        """The cell's id and system. A plan is met by a result on any device of its system."""
        return self.id, self.system


class ResolvedCell(PlannedCell):
    """A cell with the versions that it got, which are the same on every device."""

    installed: dict[SharedText, SharedText] = {}
    backend: str = "venv"
    """venv, docker, or existing (`torchfarm check`)."""
    lock: Lock | None = None
    metadata_allows: bool | None = None
    """Whether the packages' metadata accepts the combination without `force`. None where nothing was resolved."""


def device_name(device: str, gpu: Gpu | None) -> str:
    """Gives `cpu`, or the GPU's name. That of a simulated one always says so."""
    name = gpu.name if gpu else device
    if device == "simulated" and not name.lower().startswith("simulated"):
        return f"Simulated {name}"
    return name


class Measurement(ResolvedCell):
    """What a cell gave on one device at one time. History compares these, and keeps them as its baseline."""

    status: Status
    device: str = "cpu"
    """cpu, cuda (real hardware), or simulated."""
    gpu: Gpu | None = None
    checks: Annotated[list[Check], PlainSerializer(_with_extra_fields)] = []
    date: AwareDatetime | None = None
    """When the newest of its checks ran."""
    confirmed: AwareDatetime | None = None
    """When a run gave it as its result. That is later than `date` if its checks were reused."""
    some_tests: bool = False
    """Whether it holds only a selection of the tests."""
    unreported: bool = False
    """Whether its run did not get to report regressions, which the next comparison then does."""

    @property
    def key(self) -> Key:
        return Key(self.id, self.device_name, self.host)

    @property
    def device_name(self) -> str:
        return device_name(self.device, self.gpu)

    @property
    def current_at(self) -> datetime | None:
        """The last time at which it was known to hold, by which results are ordered."""
        return self.confirmed or self.date

    @property
    def recency(self) -> datetime:
        """`current_at` as a sort key, by which a result without a date is the oldest."""
        return self.current_at or UNDATED

    def is_older_than(self, other: "Measurement") -> bool:
        if self.current_at is None or other.current_at is None:
            return False
        return self.current_at < other.current_at

    @property
    def is_refused(self) -> bool:
        return self.status in ("unresolvable", "install-failed")

    @property
    def ran_on_a_cpu(self) -> bool:
        return self.status == "ran" and self.device == "cpu"

    @property
    def own_checks(self) -> list[Check]:
        """The checks that ran on this entry's device."""
        return [check for check in self.checks if not check.ran_on]


class CellResult(Measurement):
    """An entry of results.json: a measurement, and the account of the run that made it."""

    cached: bool = False
    reason: str | None = None
    """Why it did not run, for people."""
    why: Reason | None = None
    """Why it did not run, for code."""
    systems: dict[str, SystemLock] = {}
    """What it resolves to on other systems, by their names. A simulated GPU's entry has none."""
    stages: dict[Stage, float] = {}
    """Seconds for each stage that began. Unless the status is `ran`, the last one failed."""
    log: str | None = None
    rerun_error: str | None = None
    """The farm's error in a later attempt, which this result outlived."""
    peak_gpu_memory: int | None = None
    """On a simulated GPU: the most bytes that one process of its tests had there."""

    @model_validator(mode="after")
    def _migrated(self) -> Self:
        if self.why is None and self.status != "ran":
            self.why = reason_of_sentence(self.reason or "", self.status, self.stages)
        return self

    @property
    def is_shadowed(self) -> bool:
        """Whether the project's own files took the place of a release, so that no result of it can be trusted."""
        return self.why is not None and self.why.kind == Kind.SHADOWED


class Transition(Record):
    """A check (or a cell's status, where suite and test are None) that changed between two runs."""

    date: AwareDatetime
    cell: str
    device: str = "cpu"
    system: RunsOn = "linux"
    wine: WineVersion = None
    kind: Literal["broke", "cured"]
    suite: str | None = None
    test: str | None = None
    before: str
    after: str
    packages: dict[str, tuple[str | None, str | None]] = {}
    """The version before and after, for each package that differs."""

    @property
    def key(self) -> Key:
        return Key(self.cell, self.device, Host(self.system, self.wine is not None))


class Results(Record):
    format: int = FORMAT
    project: str | None = None
    """The name of the project whose tests ran. None where only the built-in suites did."""
    project_source: str | None = None
    """The link from which pip installs it, where the index does not have it."""
    owner_is_known: bool = False
    """Whether `project` is no guess, even if no cell ran. Only the files of early releases lack this field."""
    cells: list[CellResult] = []
    planned: list[PlannedCell] = []
    """Every cell that was meant to run, on any shard. One without a result was not run."""
    suites: dict[str, Knowledge] = {}
    history: list[Transition] = []
    libraries: Annotated[list[LibrarySearch], Field(exclude_if=lambda searches: not searches)] = []

    @property
    def installs_nowhere(self) -> bool:
        return bool(self.cells) and all(cell.is_refused for cell in self.cells)

    @property
    def not_run(self) -> list[PlannedCell]:
        finished = {cell.plan_key for cell in self.cells}
        return [cell for cell in self.planned if cell.plan_key not in finished]

"""Made-up results for the report's tests."""

from datetime import UTC, datetime

from torchfarm.locks.records import Lock, Pin
from torchfarm.results.records import CellResult, Check, Gpu, PlannedCell, Results, Transition
from torchfarm.suites.knowledge import Knowledge

DATE = datetime(2026, 3, 4, 5, tzinfo=UTC)
MARKUP = "</script><img src=x onerror=document.title=1> [bold]x[/] | `y` \x1b[2J\x00 ]]> & $title"
TOKEN_ERROR = "TokenError: unterminated string literal (detected at line 1122)"


def check(suite="health", outcome="passed", role="probe", **fields):
    return Check(**{"suite": suite, "test": f"test_{role}", "role": role, "outcome": outcome, **fields})


def cell(python="3.12", torch="2.5.1", xformers="0.0.28", checks=None, triton="3.1.0", **fields):
    requested = {"python": python, "torch": torch, "xformers": xformers}
    installed = {name: version for name, version in {**requested, "triton": triton}.items() if version != "none"}
    pins = tuple(Pin(name=name, version=v, hashes=("ab" * 32,)) for name, v in installed.items() if name != "python")
    values = {"id": f"py{python}-torch{torch}-xformers{xformers}", "requested": requested, "status": "ran"}
    values |= {"date": DATE, "profile": "nightly"}
    if fields.get("status", "ran") == "ran":
        values |= {"installed": installed | {"python": f"{python}.7"}, "lock": Lock(python=f"{python}.7", pins=pins)}
        values |= {"checks": [check()] if checks is None else checks, "metadata_allows": True}
    return CellResult(**values | fields)


def sample():
    """One cell of every kind."""
    reproduced = check(
        "tokens", "reproduced", "repro", message=TOKEN_ERROR, traceback="in unroll", stand_in="open gate"
    )
    clear = check("tokens", "not-affected", "repro")
    tokens = Knowledge(
        title="Importing raises a TokenError",
        source="https://example.org/report",
        signatures=[{"error": r"TokenError: .*line \d+", "context": "xformers", "unless": "pylint"}],
        cause="The source is read wrongly.",
        remedy="Call `anyattn.install()`.",
        packages=["xformers"],
        code={"test_repro": "import xformers.ops", "test_fix": "anyattn.install(); work()"},
    )
    return Results(
        cells=[
            cell(checks=[check(), clear, check("alignment", "needs-gpu", "repro")]),
            cell(
                torch="2.3.0", xformers="0.0.26", checks=[reproduced, check("tokens", role="fix", kernel="sdpa-math")]
            ),
            cell(torch="2.10.0", xformers="0.0.35", checks=[check("mine", "failed", "check", message="off by 3.8")]),
            cell(torch="2.0.1", xformers="0.0.20", status="unresolvable", reason="torch 2.0.1 has no wheel"),
            cell("3.10", status="error", reason="the disk is full"),
            cell("3.10", "2.3.0", "0.0.26", [clear], force=True, metadata_allows=False),
            cell(checks=[check(), clear], device="cuda", gpu=Gpu(name="H100", driver="570.1")),
            cell("3.10", "2.4.0", "0.0.27", [check(), check("tokens", "blocked", "repro")]),
        ],
        planned=[PlannedCell(id="lost-shard", requested={"python": "3.9", "torch": "2.1", "xformers": "auto"})],
        suites={"tokens": tokens},
        history=[
            Transition(
                date=DATE,
                cell="py3.12-torch2.10.0-xformers0.0.35",
                kind="broke",
                suite="mine",
                test="test_check",
                before="passed",
                after="failed",
                packages={"numpy": ("1.26.4", "2.0.0")},
            )
        ],
    )


def full_of(text):
    """Results with the given text in every field that a user or a library can fill."""
    details = dict.fromkeys(["test", "message", "traceback", "kernel", "stand_in"], text)
    checks = [check(text, "reproduced", "repro", **details), check(text, "failed", "check", **details)]
    versions = {"python": "3.12", text: text}
    words = dict.fromkeys(["title", "cause", "remedy"], text)
    return Results(
        cells=[
            cell(id=text, checks=checks, requested=versions, installed=versions, gpu=Gpu(name=text), profile=text),
            cell(status="install-failed", reason=text, log=text),
        ],
        suites={text: Knowledge(**words, source="javascript:document.title=1", code={"test_repro": text})},
        history=[
            Transition(date=DATE, cell=text, kind="broke", before=text, after=text, packages={text: (text, None)})
        ],
    )

"""The `torchfarm` command. Errors are caught here, once, and become exit codes."""

import signal
import sys

import typer

from torchfarm.commands import bisect, check, clean, diagnose, export, init, plan, recommend, report, run, shell
from torchfarm.errors import FarmError, TorchfarmError

app = typer.Typer(
    help="Find out which Python, torch, xformers and triton work together, by running them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    plan.plan,
    run.run,
    report.report,
    check.check,
    diagnose.diagnose,
    recommend.recommend,
    bisect.bisect,
    export.export,
    shell.shell,
    init.init,
    clean.clean,
):
    app.command()(command)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="torchfarm")
    except TorchfarmError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        print(f"error: {error}. Check that the disk has room and is writable.", file=sys.stderr)
        sys.exit(FarmError.exit_code)

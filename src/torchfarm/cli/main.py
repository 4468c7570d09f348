"""The `torchfarm` command."""

import atexit
import gc
import io
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from torchfarm.cli.commands import COMMANDS, Verbose, load
from torchfarm.support import log
from torchfarm.support.exit_codes import exit_on_error


class _LoadingGroup(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, listed, arguments = super().resolve_command(ctx, args)
        return name, load(name) if name else listed, arguments


app = typer.Typer(
    cls=_LoadingGroup,
    help="Find out which Python, torch, xformers and triton work together, by running them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


for _name, _command in COMMANDS.items():  # enough for the list in --help
    app.command(_name, short_help=_command.summary)(lambda: None)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(log.version())
        raise typer.Exit


@app.callback()
def _before_the_command(
    verbose: Verbose = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Declares the options that may come before a command."""


def _takes_files() -> bool:
    """Tells whether to expand patterns such as `shards/*`, which Windows leaves to the program, but not `--cell *`."""
    return next((word for word in sys.argv[1:] if word in COMMANDS), None) in ("report", "diagnose", "recommend")


def main() -> None:
    # Collecting among freshly imported modules, and again at exit, is a quarter of a short command.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding.lower() != "utf-8":
        sys.stdout.reconfigure(errors="replace")  # Windows gives a pipe its code page, such as cp1252
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, signal.default_int_handler)
    try:
        with exit_on_error():
            app(prog_name="torchfarm", windows_expand_args=_takes_files())
    except SystemExit as ending:
        log.logger.info(f"exit {ending.code or 0}")
        raise

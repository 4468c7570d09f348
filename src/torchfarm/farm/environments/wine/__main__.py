"""Runs a Windows command in the current folder: `torchfarm ARGUMENTS`, `python ARGUMENTS`, `cmd LINE` or a program."""

import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from torchfarm.farm.environments.wine.container import open_wine
from torchfarm.support.errors import BadInput
from torchfarm.support.exit_codes import exit_on_error

_NOTING_ITS_ID = ["sh", "-c", 'echo $$ >/tmp/command.pid; exec "$@"', "sh"]


def main(words: Sequence[str]) -> int:
    if not words:
        raise BadInput("there is no command to run. Give one, as in `nox -s wine -- torchfarm --help`.")
    with open_wine(Path.cwd()) as wine:

        def interrupt(*_: object) -> None:
            """Sends SIGINT to the command, which Wine turns into Ctrl-C."""
            wine.container.execute(["sh", "-c", "kill -INT $(cat /tmp/command.pid)"], print, {})

        signal.signal(signal.SIGINT, interrupt)
        signal.signal(signal.SIGTERM, interrupt)
        return wine.container.run_interactively(
            [*_NOTING_ITS_ID, *wine.command(words)], wine.variables, str(Path.cwd())
        )


if __name__ == "__main__":
    with exit_on_error():
        sys.exit(main(sys.argv[1:]))

"""Turns an error into its message and its exit code."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from torchfarm.support import log
from torchfarm.support.errors import FarmError, TorchfarmError


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Catches any error, prints its message and exits with its code."""
    try:
        yield
    except TorchfarmError as error:
        _end(f"error: {error}", error.exit_code)
    except OSError as error:
        _end(f"error: {error}. Check that the disk has room and is writable.", FarmError.exit_code)
    except Exception:
        _end(f"{traceback.format_exc()}error: this is a bug in torchfarm. Please report it.", FarmError.exit_code)


def _end(message: str, code: int) -> NoReturn:
    from torchfarm.support.secrets.scrub import Scrubber  # slow to import, and --help does not need it

    log.logger.debug(message)
    if code == FarmError.exit_code and log.path():
        print(f"The log, for a bug report: {log.path()}", file=sys.stderr)
    print(Scrubber({}).error(message), file=sys.stderr)
    sys.exit(code)

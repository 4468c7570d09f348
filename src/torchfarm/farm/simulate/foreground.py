"""Runs a program as if the shell had started it: with the same files, terminal and signals."""

import ctypes
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

from torchfarm.support.errors import BadInput

_FROM_THE_KEYBOARD = {signal.SIGINT, signal.SIGQUIT}
_PASSED_ON = {*_FROM_THE_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2}
_PR_SET_PDEATHSIG = 1


def run_in_the_foreground(program: Path, command: list[str], variables: Mapping[str, str]) -> int:
    """Runs the program, and returns its exit code, or minus the signal that ended it.

    Signals stay blocked afterwards, so that none cuts the summary short.
    """
    awaited = {*_PASSED_ON, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    prctl = ctypes.CDLL(None).prctl

    def prepare() -> None:
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # nothing outlives torchfarm, even after `kill -9`
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

    try:
        process = subprocess.Popen(command, executable=program, env=variables, close_fds=False, preexec_fn=prepare)
    except OSError as error:
        raise BadInput(f"{program}: cannot be started ({error.strerror}). A script needs a valid #! line.") from None
    while process.poll() is None:
        received = signal.sigwaitinfo(awaited)
        has_it_already = received.si_signo in _FROM_THE_KEYBOARD and received.si_code > 0  # a terminal tells them all
        if received.si_signo in _PASSED_ON and not has_it_already:
            process.send_signal(received.si_signo)
    return process.returncode


def end_as(code: int) -> NoReturn:
    """Exits as the program did, by the same signal if one ended it: only then does a shell's loop stop at Ctrl-C."""
    if code >= 0:
        sys.exit(code)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if -code != signal.SIGKILL:
        signal.signal(-code, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [-code])
    os.kill(os.getpid(), -code)
    sys.exit(128 - code)  # a container's first process outlives its own signals

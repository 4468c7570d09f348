"""Runs torchfarm without what Windows or macOS lacks: `as_on.py SYSTEM ARGUMENTS`. On that system it hides nothing."""

import os
import runpy
import signal
import sys
import types

_LINUX_ONLY = ("sched_getaffinity", "pipe2", "posix_fadvise", "pidfd_open")
_POSIX_ONLY = ("fork", "killpg", "setsid", "getuid", "geteuid", "getgid", "sysconf", "statvfs", "mkfifo", "fchmod")


class SeenByTorchfarm(types.ModuleType):
    """Python and the other libraries would load the real system's parts if they saw its name too."""

    @property
    def platform(self):
        asker = sys._getframe(1).f_globals.get("__name__", "")
        return pretended if asker.startswith("torchfarm") else vars(self)["platform"]


def hide(module, *names):
    for name in names:
        vars(module).pop(name, None)


pretended = sys.argv.pop(1)
if sys.platform == "linux":
    # These choose their parts by the real system.
    import asyncio  # noqa: F401
    import subprocess  # noqa: F401

    import filelock  # noqa: F401
    import pip._vendor.platformdirs  # noqa: F401
    import platformdirs  # noqa: F401

    sys.__class__ = SeenByTorchfarm
    hide(os, *_LINUX_ONLY)
    if pretended == "win32":
        hide(os, *_POSIX_ONLY)
        hide(signal, "SIGHUP", "SIGWINCH", "SIGALRM", "SIGPIPE", "SIGUSR1", "SIGQUIT", "alarm", "pthread_sigmask")
        sys.modules.update(dict.fromkeys(["fcntl", "termios", "tty", "pty", "pwd", "grp", "resource"]))
runpy.run_module("torchfarm", run_name="__main__")

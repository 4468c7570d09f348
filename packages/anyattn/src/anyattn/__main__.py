"""`python -m anyattn SCRIPT`: run an unmodified program with `install()` in force."""

from __future__ import annotations

import os
import runpy
import sys

from .installation import install

USAGE = """\
usage: python -m anyattn SCRIPT [ARGS...]
       python -m anyattn -m MODULE [ARGS...]

Runs the program with anyattn serving its calls to xformers' attention."""


def main(arguments: list[str]) -> int:
    # No argparse: everything after the program's name is the program's, "--" and "-h" included.
    if arguments[:1] in (["-h"], ["--help"]):
        print(USAGE)
        return 0
    if arguments[:1] == ["-m"] and len(arguments) > 1:
        install()
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        return 0
    if not arguments or arguments[0].startswith("-"):
        print(USAGE, file=sys.stderr)
        return 2
    script = arguments[0]
    if not os.path.exists(script):
        print(f"anyattn: cannot run {script!r}: no such file", file=sys.stderr)
        return 2
    install()
    sys.argv = arguments
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        # `python -m` put the working folder here, where `python SCRIPT` puts the script's.
        sys.path[0] = os.path.dirname(os.path.realpath(script))
    runpy.run_path(script, run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""`python -m anyattn`: run an unmodified program with `install()` in force, or every program of this environment."""

from __future__ import annotations

import itertools
import os
import sys

from .installation import install
from .options import FLAGS, Options
from .startup import environment, launcher

USAGE = """\
usage: python -m anyattn [OPTIONS] (SCRIPT | -m MODULE | -c COMMAND | -) [ARGS...]
       python -m anyattn [OPTIONS] --enable
       python -m anyattn --disable

Runs the program as python does, with anyattn serving xformers and flash_attn in it and in its child processes.

  --no-stand-in  leave an absent xformers absent
  --fix-torch    mend calls to torch that fail on a dtype or on an old signature, and supply dropped names
  --flash-attn   supply flash_attn where it is absent
  --enable       turn anyattn on, with these options, for every program of this environment
  --disable      turn that off

Python's own options go first: python -u -m anyattn SCRIPT"""

_SWITCHES = ("--enable", "--disable")


def main(arguments: list[str]) -> int:
    # No argparse: everything after the program's name is the program's, "--" and "-h" included.
    flags = list(itertools.takewhile(lambda argument: argument in (*FLAGS, *_SWITCHES), arguments))
    program = _with_option_apart(arguments[len(flags) :])
    switches = [flag for flag in flags if flag in _SWITCHES]
    options = Options.from_flags(flags)
    if program[:1] in (["-h"], ["--help"]):
        print(USAGE)
        return 0
    if len(switches) == 1 and not program:
        return _switch(switches[0], options)
    complaint = "give one of --enable, --disable and a program" if switches else _complaint_about(program)
    if complaint:
        print(f"{USAGE}\n\nanyattn: {complaint}", file=sys.stderr)
        return 2
    if not program[0].startswith("-") and not os.path.exists(program[0]):
        print(f"anyattn: cannot run {program[0]!r}: no such file", file=sys.stderr)
        return 2

    install(**options._asdict())
    launcher.replace_process(arguments, program)
    launcher.run_in_process(program)
    return 0


def _with_option_apart(program: list[str]) -> list[str]:
    """Split an option from its value, as Python reads -mpytest as -m pytest."""
    if program and program[0].startswith(("-m", "-c")) and len(program[0]) > 2:
        return [program[0][:2], program[0][2:], *program[1:]]
    return program


def _complaint_about(program: list[str]) -> str | None:
    if not program:
        return "name a program to run"
    if program[0] in ("-m", "-c"):
        return None if len(program) > 1 else f"{program[0]} needs an argument"
    if program[0].startswith("-") and program[0] != "-":
        return f"unknown option {program[0]}"
    return None


def _switch(switch: str, options: Options) -> int:
    if switch == "--enable" and not environment.reads_switch_file():
        print("anyattn: this Python skips .pth files. Add the line `import site` to its ._pth file.", file=sys.stderr)
        return 1
    try:
        if switch == "--enable":
            environment.enable(options)
            state = " ".join(["on", *options.flags()])
        else:
            state = "off" if environment.disable() else "already off"
    except OSError as error:
        print(f"anyattn: cannot change {environment.switch_file()}: {error.strerror}", file=sys.stderr)
        return 1
    print(f"anyattn for every program of {sys.prefix}: {state}")
    return 0


if __name__ == "__main__":
    exit_code = main(sys.argv[1:])
    if exit_code:  # under `python -i`, even an exit with 0 would print a traceback
        sys.exit(exit_code)

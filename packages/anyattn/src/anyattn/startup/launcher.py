"""Running a program as `python` would, once anyattn is installed."""

from __future__ import annotations

import builtins
import io
import os
import pkgutil
import runpy
import sys
from importlib.machinery import BuiltinImporter, SourceFileLoader, SourcelessFileLoader
from types import ModuleType, TracebackType
from typing import Any


def replace_process(own_arguments: list[str], program: list[str]) -> None:
    """Become `python PROGRAM`, which inherits the installation as a child would. Returns where that cannot be done."""
    command = getattr(sys, "orig_argv", [])  # from Python 3.10
    launcher = ["-m", "anyattn", *own_arguments]
    if os.name != "posix" or sys.flags.ignore_environment or sys.flags.no_site:
        return
    if command[-len(launcher) :] != launcher or not _is_outermost_program():
        return
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, *command[1 : -len(launcher)], *program])


def _is_outermost_program() -> bool:
    """Whether no debugger or profiler runs this launcher. A new process would escape one."""
    frame = sys._getframe()
    while frame.f_back is not None:
        frame = frame.f_back
    return frame.f_locals.get("mod_name") == "anyattn.__main__"


def run_in_process(program: list[str]) -> None:
    """Run the program here, in a `__main__` of its own, which stays for its threads and exit handlers."""
    main = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={}, __loader__=BuiltinImporter)
    _launcher_modules.append(sys.modules["__main__"])
    sys.modules["__main__"] = main
    try:
        if program[0] == "-m":
            sys.argv = ["-m", *program[2:]]
            _run_as_main(program[1], alter_argv=True)
        elif program[0] == "-c":
            sys.argv = ["-c", *program[2:]]
            _put_first_on_path("")
            exec(compile(program[1], "<string>", "exec", dont_inherit=True), vars(main))
        else:
            sys.argv = program
            _run_script(program[0], main)
    except SystemExit:
        raise
    except BaseException:
        _hide_launcher_from_traceback()
        raise


_launcher_modules: list[ModuleType] = []  # kept alive while their code runs


def _run_script(script: str, main: ModuleType) -> None:
    if script == "-":
        _put_first_on_path("")
        main.__file__ = "<stdin>"
        exec(compile(sys.stdin.buffer.read(), "<stdin>", "exec", dont_inherit=True), vars(main))
        return
    path = os.path.join(os.getcwd(), script) if sys.version_info >= (3, 9) else script
    if pkgutil.get_importer(path) is not None:  # a folder or a zip file
        if not _put_first_on_path(path):
            sys.path.insert(0, path)
        _run_as_main("__main__", alter_argv=False)
        return
    _put_first_on_path(os.path.dirname(os.path.realpath(path)))
    if path.endswith(".pyc"):
        loader: Any = SourcelessFileLoader("__main__", path)
        code = loader.get_code("__main__")
    else:
        loader = SourceFileLoader("__main__", path)
        with io.open_code(path) as source:
            code = compile(source.read(), path, "exec", dont_inherit=True)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader)
    exec(code, vars(main))


def _run_as_main(module: str, alter_argv: bool) -> None:
    """Run a module with the function that `python -m` calls. runpy's public ones put the old `__main__` back."""
    vars(runpy)["_run_module_as_main"](module, alter_argv)


def _put_first_on_path(folder: str) -> bool:
    """Replace the folder that `python -m anyattn` put first on the path. Return False if it put none there."""
    if sys.flags.isolated or getattr(sys.flags, "safe_path", False):
        return False
    sys.path[0] = folder
    return True


def _hide_launcher_from_traceback() -> None:
    """Have the traceback start at the program's first frame. Python still reports it and sets the exit code."""
    report = sys.excepthook

    def report_from_program(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        sys.excepthook = report
        while traceback is not None and traceback.tb_frame.f_globals is not globals():
            traceback = traceback.tb_next
        while traceback is not None and traceback.tb_frame.f_globals is globals():
            traceback = traceback.tb_next
        report(kind, error.with_traceback(traceback), traceback)

    sys.excepthook = report_from_program

"""The system's interface without fork, which Windows lacks and macOS's own libraries do not survive."""

from __future__ import annotations

import functools
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import IO

from torchfarm_cell.runner.events import Send
from torchfarm_cell.runner.system.child import FileChannel, flush_output, new_interpreter
from torchfarm_cell.runner.system.records import Ending, Limits, Work
from torchfarm_cell.runner.system.watching import Watch, last_captured

if sys.platform == "win32":
    from torchfarm_cell.runner.system import windows_child as native
else:
    from torchfarm_cell.runner.system import posix_child as native

_POLL_SECONDS = 0.1
_LAST_OUTPUT_SECONDS = 2

_children: list[native.Child] = []


def isolate(work: Work, receive: Send, limits: Limits, fresh: bool = False) -> Ending:
    """Runs `work` in a new interpreter. Events come through a file, since Windows cannot poll a pipe."""
    watch = Watch(receive, limits)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "work").write_bytes(pickle.dumps((work, fresh)))
        Path(folder, "events").touch()
        with open(Path(folder, "events"), "rb", buffering=0) as events:
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            child = native.Child(new_interpreter(__name__, folder), bufsize=0, **streams)
            _children.append(child)
            reader = threading.Thread(target=_read_output, args=(child.process.stdout, watch), daemon=True)
            try:
                reader.start()
                ending = _until_the_end(child, events, watch)
            finally:
                child.end()
                child.process.wait()
                _children.remove(child)
            watch.add_events(events.read())
    reader.join(_LAST_OUTPUT_SECONDS)
    ending.output = watch.output.decode(errors="replace").replace(os.linesep, "\n")
    ending.captured = last_captured(child.take_captures())
    return ending


def can_fork() -> bool:
    return False


def end_children() -> None:
    for child in _children:
        child.end()


def resume(folder: str, link: str) -> int | None:
    """The new interpreter's side of `isolate`."""
    events = open(Path(folder, "events"), "a", encoding="ascii")  # noqa: SIM115
    channel = FileChannel(events, native.capture_sharer(link))
    native.print_stacks_when_asked(link, channel.errors)
    orders: tuple[Work, bool] = pickle.loads(Path(folder, "work").read_bytes())
    work, fresh = orders
    code = work(channel)
    if not fresh:  # it ends as a fork would, without waiting for threads
        flush_output()
        os._exit(code or 0)
    return code


def _read_output(pipe: IO[bytes], watch: Watch) -> None:
    with pipe:
        for data in iter(functools.partial(pipe.read, 1 << 16), b""):
            watch.add_output(data)


def _until_the_end(child: native.Child, events: IO[bytes], watch: Watch) -> Ending:
    while True:
        try:
            return native.ending_of(child.process.wait(_POLL_SECONDS))
        except subprocess.TimeoutExpired:
            watch.add_events(events.read())
        if ending := watch.overrun(child.ask_for_stacks, lambda limit: child.memory() > limit):
            return ending

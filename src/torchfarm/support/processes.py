"""Child processes and threads that never outlive the run, however it ends."""

import math
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

from torchfarm.support.errors import FarmError
from torchfarm.support.log import logged

if sys.platform == "win32":
    from torchfarm_cell.runner.system.windows_job import Job

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# Standard input is a pipe that only we hold. When it closes, even by kill -9, the guard ends the process group.
_GUARDED = """exec 3<&0 </dev/null
(trap '' TERM; read -r _ <&3; kill -TERM 0; sleep 1; kill -KILL 0) >/dev/null 2>&1 &
"$@" 3<&-
code=$?; kill -KILL $!; wait 2>/dev/null; exit $code"""
_GRACE_SECONDS = 5
# On Windows, Ctrl-C ends no wait for a pipe or a thread. So the main thread waits in short steps.
_STEP_SECONDS = 0.2

_stopping = threading.Event()
_stoppers: list[Callable[[], object]] = []


class Stopped(BaseException):
    """Unwinds a worker thread after Ctrl-C. What it was doing is no result."""


@contextmanager
def stoppable(stop: Callable[[], object]) -> Iterator[None]:
    """Has `stop` called, from another thread, if the run is interrupted inside this context."""
    _stoppers.append(stop)
    try:
        check_stopped()
        yield
    finally:
        _stoppers.remove(stop)
        check_stopped()


def check_stopped() -> None:
    if _stopping.is_set():
        raise Stopped


@contextmanager
def _guarded(
    command: Sequence[str | Path], variables: Mapping[str, str], folder: Path, errors: int
) -> Iterator[subprocess.Popen[str]]:
    options: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": errors, "encoding": "utf-8", "errors": "replace"}
    options |= {"env": variables, "cwd": folder}
    if sys.platform == "win32":
        job = Job(command, stdin=subprocess.DEVNULL, **options)
        with job.process as process, stoppable(job.end):
            try:
                yield process
            finally:
                job.end()
        return
    reading, writing = os.pipe()
    with open(reading, "rb") as far_end, open(writing, "wb") as lifeline, stoppable(lifeline.close):
        guarded = ["/bin/sh", "-c", _GUARDED, "sh", *command]
        with subprocess.Popen(guarded, stdin=far_end, start_new_session=True, **options) as process:
            try:
                yield process
            finally:
                lifeline.close()
        if process.returncode and not _stopping.is_set():
            with suppress(ProcessLookupError, PermissionError):  # macOS refuses if only zombies are left
                os.killpg(process.pid, signal.SIGKILL)


def capture(
    command: Sequence[str | Path], variables: Mapping[str, str], folder: Path, timeout: float | None = None
) -> subprocess.CompletedProcess[str]:
    with logged(command) as ending, _guarded(command, variables, folder, subprocess.PIPE) as process:
        deadline = time.monotonic() + (timeout or math.inf)
        while True:
            with suppress(subprocess.TimeoutExpired):
                output, errors = process.communicate(timeout=_STEP_SECONDS)
                break
            if time.monotonic() > deadline:
                raise FarmError(f"{Path(command[0]).name} gave no answer within {timeout:g} s. Try again.")
        ending.code = process.returncode
        ending.errors = errors
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def stream(
    command: Sequence[str | Path], variables: Mapping[str, str], folder: Path, on_line: Callable[[str], None]
) -> int:
    with logged(command) as ending, _guarded(command, variables, folder, subprocess.STDOUT) as process:
        assert process.stdout
        for line in _read_by_a_thread(process.stdout) if sys.platform == "win32" else process.stdout:
            on_line(line)
        ending.code = process.wait()
    return ending.code


def _read_by_a_thread(pipe: IO[str]) -> Iterator[str]:
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()

    def read() -> None:
        with suppress(ValueError):  # the pipe was closed
            for line in pipe:
                lines.put(line)
        lines.put("")

    threading.Thread(target=read, daemon=True).start()
    return iter(lambda: _next_of(lines), "")


def _next_of(answers: queue.SimpleQueue[Answer]) -> Answer:
    while True:
        with suppress(queue.Empty):
            return answers.get(timeout=_STEP_SECONDS)


def run_interactively(command: Sequence[str] | str, variables: Mapping[str, str], folder: Path) -> int:
    """Runs a shell with this process's input and output. Windows takes its command as one line."""
    with logged(command) as ending:
        if sys.platform == "win32":
            signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches all on a console, and is meant for the shell
            job = Job(command, own_console=False, env=variables, cwd=folder)
            ending.code = job.process.wait()
            job.end()
        else:
            ending.code = subprocess.call(command, env=variables, cwd=folder)
    return ending.code


def run_briefly(
    command: Sequence[str], folder: Path | None = None, timeout: float | None = None, typed: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    """Runs a command that answers at once."""
    with logged(command) as ending:
        answer = subprocess.run(command, cwd=folder, capture_output=True, input=typed, timeout=timeout)
        ending.code = answer.returncode
        ending.errors = answer.stderr.decode(errors="replace")
    return answer


@contextmanager
def in_parallel(work: Callable[[Item], Answer], items: Iterable[Item], workers: int) -> Iterator[Iterator[Answer]]:
    """Gives the answers as they come. Leaving early, as on Ctrl-C, stops all the work that is under way."""
    waiting = deque(items)
    count = len(waiting)
    finished: queue.SimpleQueue[Answer | BaseException] = queue.SimpleQueue()

    def serve() -> None:
        while True:
            try:
                item = waiting.popleft()
            except IndexError:
                return
            try:
                check_stopped()
                finished.put(work(item))
            except BaseException as error:
                finished.put(error)

    def answers() -> Iterator[Answer]:
        for _ in range(count):
            answer = _next_of(finished)
            if isinstance(answer, BaseException):
                raise answer
            yield answer

    # Daemons, so that one that waits on a silent server cannot hold up the exit.
    threads = [threading.Thread(target=serve, daemon=True) for _ in range(min(workers, count))]
    try:
        for thread in threads:
            thread.start()
        yield answers()
    except BaseException:
        _stop_all_work(threads)
        raise


def _stop_all_work(threads: list[threading.Thread]) -> None:
    _stopping.set()
    for stop in list(_stoppers):
        stop()
    deadline = time.monotonic() + _GRACE_SECONDS
    for thread in threads:
        if thread.is_alive():
            thread.join(max(0, deadline - time.monotonic()))


def map_in_threads(work: Callable[[Item], Answer], items: Iterable[Item], workers: int = 8) -> list[Answer]:
    """Maps work that waits on the network. The first error is raised at the end, or it would stop the whole run."""
    jobs = {Future[Answer](): item for item in items}

    def settle(future: Future[Answer]) -> None:
        try:
            future.set_result(work(jobs[future]))
        except Exception as error:
            future.set_exception(error)

    with in_parallel(settle, jobs, workers) as settled:
        list(settled)
    return [future.result() for future in jobs]


class Once(Generic[Answer]):
    """Works out the answer for each key once, however many threads ask. A FarmError counts as an answer."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, Answer | FarmError] = {}
        self._mutexes: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)

    def get(self, key: Hashable, work: Callable[[], Answer]) -> Answer:
        with self._mutexes[key]:
            if key not in self._answers:
                try:
                    self._answers[key] = work()
                except FarmError as error:
                    self._answers[key] = error
        answer = self._answers[key]
        if isinstance(answer, FarmError):
            raise answer
        return answer

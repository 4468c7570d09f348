"""Runs a job's test files and prints one JSON event a line."""

from __future__ import annotations

import gc
import importlib
import json
import math
import os
import shutil
import signal
import sys

from torchfarm_cell import device, procfs
from torchfarm_cell.installed import installed
from torchfarm_cell.isolation import Limits, Message, Send, isolate
from torchfarm_cell.testfile import run_file

EVENT_PREFIX = "torchfarm-event "
_PRELOAD_SECONDS = 120
_FULL_DISK_BYTES = 1_000_000


def main(job_path: str, borrowed: str | None = None) -> None:
    with open(job_path, encoding="utf-8") as file:
        job = json.load(file)
    workspace = os.getcwd()

    def emit(event: Message) -> None:
        if event.get("status") in ("failed", "crashed"):
            event["disk_full"] = shutil.disk_usage(workspace).free < _FULL_DISK_BYTES
        print(f"\n{EVENT_PREFIX}{json.dumps(event)}", flush=True)

    signal.signal(signal.SIGTERM, _stop)
    del sys.path[0]  # the job's folder, which `python -m` adds
    gpu = device.gpu()
    places = {"<env>": sys.prefix, "<python>": sys.base_prefix, "<workspace>": workspace}
    emit({"event": "environment", "installed": installed(borrowed), "gpu": gpu, "places": places})
    if gpu or not job["require_gpu"]:
        _run_files(job["files"], 0, Limits(job["timeout"], job["memory"] or math.inf), emit)
    emit({"event": "done"})


def _stop(*_: object) -> None:
    procfs.end_descendants()
    os._exit(1)


def _run_files(files: list[Message], depth: int, limits: Limits, emit: Send) -> None:
    """Files that open with the same imports share one process that has made them: `depth` are made already."""
    groups: dict[str, list[Message]] = {}
    for file in files:
        if len(file["preload"]) > depth:
            groups.setdefault(file["preload"][depth], []).append(file)
        else:
            run_file(file, limits, emit)
            emit({"event": "file-done", "file": file["path"]})
    for module, group in groups.items():
        finished = _run_preloaded(module, group, depth, limits, emit)
        # Where the import failed, each test meets that failure for itself.
        _run_files([{**file, "preload": []} for file in group if file["path"] not in finished], depth, limits, emit)


def _run_preloaded(module: str, files: list[Message], depth: int, limits: Limits, emit: Send) -> set[str]:
    finished: set[str] = set()
    import_limits = Limits(max(limits.seconds, _PRELOAD_SECONDS), limits.memory)

    def work(send: Send) -> None:
        roots = [os.path.abspath(file["root"]) for file in files]  # a suite may preload a module of its own
        sys.path.extend(roots)
        importlib.import_module(module)
        for root in roots:
            sys.path.remove(root)
        gc.freeze()  # or each child's collector would walk, and so copy, all of torch
        if procfs.fork_is_safe():
            send({"event": "preloaded"})
            _run_files(files, depth + 1, limits, send)

    def receive(message: Message) -> None:
        if message["event"] == "preloaded":
            import_limits.seconds = import_limits.memory = math.inf
            return
        if message["event"] == "file-done":
            finished.add(message["file"])
        emit(message)

    isolate(work, receive, import_limits)
    return finished

"""Noticing that a backward has added to tensors' `.grad`, after which it must not run again."""

from __future__ import annotations

import contextlib
import threading
from typing import Any, Iterator

import torch


class _ThisThread(threading.local):
    accumulations = 0


_this_thread = _ThisThread()
_lock = threading.Lock()
_watchers = 0
_backward = torch.autograd.backward


def count() -> int:
    return _this_thread.accumulations


@contextlib.contextmanager
def counted() -> Iterator[None]:
    """Count backward passes inside this context only, since torch.compile must go on recognising torch's function."""
    global _watchers, _backward
    with _lock:
        if _watchers == 0:
            _backward = torch.autograd.backward
            torch.autograd.backward = _counting_backward
        _watchers += 1
    try:
        yield
    finally:
        with _lock:
            _watchers -= 1
            if _watchers == 0:
                torch.autograd.backward = _backward


def _counting_backward(*args: Any, **kwargs: Any) -> None:
    _this_thread.accumulations += 1
    _backward(*args, **kwargs)

"""Executes a triton kernel that the driver is asked to launch."""

from __future__ import annotations


def execute(name: str, cubin: int, size: int, grid: tuple[int, int, int], arguments: int) -> int | None:
    return None

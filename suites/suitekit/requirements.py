"""Ends a test whose subject is not there."""

import importlib.util

import pytest
import torch

from torchfarm_cell import blocked


def require(*modules: str) -> None:
    """Skips if a module is absent. Unlike `pytest.importorskip`, it lets a broken one fail."""
    for module in modules:
        parts = module.split(".")
        for length in range(1, len(parts) + 1):
            if importlib.util.find_spec(".".join(parts[:length])) is None:
                pytest.skip(f"{module} is not installed" if length == 1 else f"this {parts[0]} has no {module}")


def require_importable(module: str) -> None:
    """For a fix that cannot mend a module's import. It is blocked, not failed, where that import fails."""
    require(module)
    try:
        importlib.import_module(module)
    except Exception as error:
        blocked(f"{module} cannot be imported: {error}")


def require_working_numpy() -> None:
    require("numpy")
    try:
        torch.zeros(1).numpy()
    except RuntimeError as error:
        blocked(f"torch cannot use this numpy: {error}")

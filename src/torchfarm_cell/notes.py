"""What a test says about itself, beyond passing or failing: by a mark, or by calling one of these."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:  # the host imports this package too, and need not wait for pytest
    import pytest

NEEDS_GPU = "needs a GPU: "
BLOCKED = "blocked: "

recorded: dict[str, list[str]] = {}


def register_markers(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "anyattn_covers: a probe whose failure does not matter with anyattn")
    config.addinivalue_line("markers", "shapes_suffice: it checks shapes where a simulated GPU has no values")


def summary(item: pytest.Item) -> dict[str, Any]:
    """Returns the test's notes so far, keyed by the names of a check's fields."""
    said = {key: ", ".join(dict.fromkeys(values)) for key, values in recorded.items()}
    return {**said, "anyattn_covers": item.get_closest_marker("anyattn_covers") is not None}


def stand_in(words: str) -> None:
    """Says what replaces the GPU in this test, as in "bfloat16 for float16"."""
    recorded.setdefault("stand_in", []).append(words)


def record_kernel(name: str) -> None:
    """Names the attention kernel that ran."""
    recorded.setdefault("kernel", []).append(str(name))


def needs_gpu(why: str) -> NoReturn:
    """Ends a test that would show nothing on a CPU."""
    _skip(NEEDS_GPU + why)


def blocked(why: str) -> NoReturn:
    """Ends a repro or a fix that cannot get to its point, because torch or numpy is unusable."""
    _skip(BLOCKED + why)


def _skip(reason: str) -> NoReturn:
    import pytest

    pytest.skip(reason)

"""Having transformers use anyattn's flash_attn when a program asks for `flash_attention_2`, and only then."""

from __future__ import annotations

import functools
import importlib.util
import inspect
from types import ModuleType
from typing import Any

from ..changes import Changes
from .package import ABSENT

_QUESTION = "is_flash_attn_2_available"
# Before transformers 4.54, and since.
_CHOOSERS = ("_autoset_attn_implementation", "_check_and_adjust_attn_implementation")


def open_without_a_gpu(import_utils: ModuleType, changes: Changes) -> None:
    """Have transformers offer `flash_attention_2` without a GPU, since anyattn needs none."""
    their_answer = vars(import_utils).get(_QUESTION)
    if their_answer is None:
        return

    @functools.wraps(their_answer)
    def is_available(*arguments: Any, **options: Any) -> bool:
        if importlib.util.find_spec("flash_attn") is not None and not _has_gpu():
            return True
        return their_answer(*arguments, **options)

    changes.set_item(vars(import_utils), _QUESTION, is_available)


def keep_default_attention(modernbert: ModuleType, changes: Changes) -> None:
    """Have ModernBERT choose as other models do. It takes any flash_attn unasked, and then rounds to bfloat16."""
    spec = importlib.util.find_spec("flash_attn")
    model = vars(modernbert).get("ModernBertPreTrainedModel")
    if spec is None or model is None or (spec.loader_state != ABSENT and _has_gpu()):
        return
    for name in vars(model).keys() & _CHOOSERS:
        changes.set_attribute(model, name, inspect.getattr_static(model.__base__, name))


PATCHES = {
    "transformers.utils.import_utils": open_without_a_gpu,
    "transformers.models.modernbert.modeling_modernbert": keep_default_attention,
}


def _has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()

"""`flash_attn.bert_padding`: between a padded batch and the packed tokens that the varlen functions take."""

from __future__ import annotations

import torch

__all__ = [
    "index_first_axis",
    "index_first_axis_residual",
    "index_put_first_axis",
    "pad_input",
    "unpad_input",
    "unpad_input_for_concatenated_sequences",
]


def index_first_axis(tensor: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
    return tensor.index_select(0, indices)


def index_first_axis_residual(tensor: torch.Tensor, indices: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return index_first_axis(tensor, indices), tensor


def index_put_first_axis(values: torch.Tensor, indices: torch.Tensor, first_axis_dim: int) -> torch.Tensor:
    return values.new_zeros(first_axis_dim, *values.shape[1:]).index_put((indices.long(),), values)


def pad_input(hidden_states: torch.Tensor, indices: torch.Tensor, batch: int, seqlen: int) -> torch.Tensor:
    """Undo `unpad_input`, with zeros for the padding."""
    return index_put_first_axis(hidden_states, indices, batch * seqlen).view(batch, seqlen, *hidden_states.shape[1:])


def unpad_input(
    hidden_states: torch.Tensor, attention_mask: torch.Tensor, unused_mask: torch.Tensor | None = None
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, int, torch.Tensor]:
    """The kept tokens of (batch, tokens, ...), their flat indices, cu_seqlens, the longest length and the used lengths.

    Tokens in `unused_mask` are kept too, but not counted as used.
    """
    used = attention_mask != 0
    kept = used if unused_mask is None else used | (unused_mask != 0)
    return (*_unpad(hidden_states, kept, kept.sum(dim=1)), used.sum(dim=1, dtype=torch.int32))


def unpad_input_for_concatenated_sequences(
    hidden_states: torch.Tensor, attention_mask_in_length: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, int]:
    """Unpad a batch in which each row holds several sequences.

    Each row of the mask lists the lengths of the sequences that lie end to end in that row, and then zeros.
    """
    lengths = attention_mask_in_length
    kept = torch.arange(lengths.shape[1], device=lengths.device) < lengths.sum(dim=1, keepdim=True)
    return _unpad(hidden_states, kept, lengths[lengths != 0])


def _unpad(
    hidden_states: torch.Tensor, kept: torch.Tensor, lengths: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, int]:
    if hidden_states.shape[:2] != kept.shape:
        raise ValueError(f"the mask must have shape {tuple(hidden_states.shape[:2])}, but has {tuple(kept.shape)}")
    indices = kept.flatten().nonzero().squeeze(1)
    starts = torch.cat([lengths.new_zeros(1), lengths.cumsum(dim=0)]).to(torch.int32)
    return index_first_axis(hidden_states.flatten(0, 1), indices), indices, starts, int(lengths.max())

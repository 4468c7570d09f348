"""`flash_attn.layers.rotary.RotaryEmbedding`. Models subclass it, so its private names are flash_attn's too."""

from __future__ import annotations

from typing import Any

import torch

from . import arguments, rotary


class RotaryEmbedding(torch.nn.Module):
    """Rotates the first `dim` features of queries and keys in place, by their positions."""

    inv_freq: torch.Tensor

    def __init__(
        self,
        dim: int,
        base: float = 10000.0,
        interleaved: bool = False,
        scale_base: float | None = None,
        pos_idx_in_fp32: bool = True,
        device: Any = None,
    ) -> None:
        super().__init__()
        arguments.refuse(scale_base=scale_base)
        self.dim, self.base, self.interleaved, self.pos_idx_in_fp32 = dim, float(base), interleaved, pos_idx_in_fp32
        self.scale = self.scale_base = None
        self.register_buffer("inv_freq", self._compute_inv_freq(device), persistent=False)
        self._seq_len_cached = 0
        self._cos_cached: Any = None
        self._sin_cached: Any = None

    def forward(
        self,
        qkv: torch.Tensor,
        kv: torch.Tensor | None = None,
        seqlen_offset: int | torch.Tensor = 0,
        max_seqlen: int | None = None,
        num_heads_q: int | None = None,
    ) -> torch.Tensor | tuple[torch.Tensor, torch.Tensor]:
        """Rotate the queries and keys. With `kv`, `qkv` holds the queries alone, and both are returned."""
        if max_seqlen is None:
            offset = int(seqlen_offset.max()) if isinstance(seqlen_offset, torch.Tensor) else seqlen_offset
            max_seqlen = offset + max(qkv.shape[1], 0 if kv is None else kv.shape[1])
        self._update_cos_sin_cache(max_seqlen, device=qkv.device, dtype=qkv.dtype)
        cos, sin = self._cos_cached, self._sin_cached
        if kv is None:
            return rotary.apply_rotary_emb_qkv_(qkv, cos, sin, None, None, self.interleaved, seqlen_offset, num_heads_q)
        q = rotary.apply_rotary_emb(qkv, cos, sin, self.interleaved, True, seqlen_offset)
        return q, rotary.apply_rotary_emb_kv_(kv, cos, sin, self.interleaved, seqlen_offset)

    def _compute_inv_freq(self, device: Any = None) -> torch.Tensor:
        exponents = torch.arange(0, self.dim, 2, dtype=torch.float32, device=device) / self.dim
        return torch.pow(self.base, exponents).reciprocal()

    def _update_cos_sin_cache(self, seqlen: int, device: Any = None, dtype: Any = None) -> None:
        cached = self._cos_cached
        fits = (
            cached is not None and seqlen <= self._seq_len_cached and (cached.device, cached.dtype) == (device, dtype)
        )
        if fits and not (torch.is_grad_enabled() and cached.is_inference()):
            return
        frequencies = self.inv_freq
        if self.pos_idx_in_fp32 and frequencies.dtype != torch.float32:  # `model.half()` has rounded them
            frequencies = self._compute_inv_freq(device)
        angles = torch.arange(seqlen, dtype=frequencies.dtype, device=device)[:, None] * frequencies.to(device)
        self._seq_len_cached, self._cos_cached, self._sin_cached = (
            seqlen,
            angles.cos().to(dtype),
            angles.sin().to(dtype),
        )

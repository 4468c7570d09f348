"""Where each sequence lies in a tensor that packs several."""

from __future__ import annotations

from typing import Any, Iterable, Sequence

import torch

from .capabilities import is_compiling


class Sequences:
    """The `q_seqinfo` or `k_seqinfo` of a block-diagonal mask, with xformers' attribute names.

    Sequences lie end to end, or each in a slot of `padding` tokens, or at `starts`, which ends with the total.
    The tensors are made when first asked for, and from then on they outrank the lists: change them in place to move
    the mask. `seqlen` does so only with `padding` or `starts`.
    """

    def __init__(
        self,
        lengths: Iterable[int],
        name: str,
        padding: int | None = None,
        *,
        starts: Iterable[int] | None = None,
        device: torch.device | str | None = None,
    ) -> None:
        self.padding = padding
        self._name = name
        self._end_to_end = padding is None and starts is None
        self._tensors: dict[str, torch.Tensor] = {}
        self._set_lengths(lengths)
        self.seqstart_py = self._starts() if starts is None else whole_numbers(starts, "kv_seqstarts")
        self._device = "cpu" if device is None else device

    @property
    def seqstart(self) -> torch.Tensor:
        return self._tensor("seqstart")

    @seqstart.setter
    def seqstart(self, tensor: torch.Tensor) -> None:
        self._tensors["seqstart"] = tensor

    @property
    def seqlen(self) -> torch.Tensor:
        return self.seqstart[1:] - self.seqstart[:-1] if self._end_to_end else self._tensor("seqlen")

    @seqlen.setter
    def seqlen(self, tensor: torch.Tensor) -> None:
        if self._end_to_end:
            raise AttributeError("these sequences lie end to end, so set seqstart in place of seqlen")
        self._tensors["seqlen"] = tensor

    def to(self, device: torch.device | str) -> Sequences:
        """Move the tensors in place, as early xformers does, and return the result, as later xformers does."""
        for name in ("seqstart",) if self._end_to_end else ("seqstart", "seqlen"):
            self._tensors[name] = self._tensor(name).to(device)
        return self

    def keep_on(self, device: torch.device | str) -> None:
        """Like `to`, but makes no tensor that was not asked for: reading one back from a GPU waits for it."""
        self._device = device
        if self._tensors:
            self.to(device)

    def from_seqlens_inplace(self, seqlens: Iterable[int]) -> None:
        """Take new lengths for the same number of sequences, into the same tensors."""
        lengths = list(seqlens)
        if len(lengths) != len(self.seqlen_py):
            raise ValueError(f"seqlens must hold {len(self.seqlen_py)} lengths, as before, but holds {len(lengths)}")
        self._set_lengths(lengths)
        if self._end_to_end:
            self.seqstart_py = self._starts()
        name = "seqstart" if self._end_to_end else "seqlen"
        if name in self._tensors:
            self._tensors[name].copy_(torch.tensor(getattr(self, f"{name}_py"), device="cpu"))

    from_seqlens_padded_inplace = from_seqlens_inplace

    def intervals(self) -> list[tuple[int, int]]:
        starts = read_numbers(self, "seqstart")
        if self._end_to_end:
            return list(zip(starts, starts[1:]))
        return [(start, start + length) for start, length in zip(starts, read_numbers(self, "seqlen"))]

    def split(self, tensor: torch.Tensor, batch_sizes: Sequence[int] | None = None) -> list[torch.Tensor]:
        """Cut (1, tokens, ...) into one (batch, length, ...) tensor for each batch that was packed."""
        lengths = [end - start for start, end in self.intervals()]
        total = sum(lengths)
        if tuple(tensor.shape[:2]) != (1, total):
            raise ValueError(f"tensor must have shape (1, {total}, ...) to be split, but has {tuple(tensor.shape)}")
        shapes = []
        first = 0
        for batch in batch_sizes or [1] * len(lengths):
            shapes.append((batch, lengths[first] if batch else 0))
            first += batch
        pieces = tensor.split([batch * length for batch, length in shapes], dim=1)
        return [piece.reshape(*shape, *tensor.shape[2:]) for piece, shape in zip(pieces, shapes)]

    def _set_lengths(self, lengths: Iterable[int]) -> None:
        numbers = whole_numbers(lengths, self._name)
        if not numbers or min(numbers) < 0:
            raise ValueError(f"{self._name} must hold at least one length and no negative one, but is {numbers}")
        if self.padding is not None and max(numbers) > self.padding:
            raise ValueError(
                f"{self._name} holds a length of {max(numbers)}, which is more than kv_padding={self.padding}"
            )
        self.seqlen_py = numbers
        self.min_seqlen = min(numbers)
        self.max_seqlen = max(numbers)

    def _starts(self) -> list[int]:
        starts = [0]
        for length in self.seqlen_py:
            starts.append(starts[-1] + (length if self.padding is None else self.padding))
        return starts

    def _tensor(self, name: str) -> torch.Tensor:
        if name not in self._tensors:
            self._tensors[name] = torch.tensor(getattr(self, f"{name}_py"), dtype=torch.int32, device=self._device)
        return self._tensors[name]


def whole_numbers(numbers: Iterable[Any], name: str) -> list[int]:
    """Convert lengths to ints. Programs get them by summing a float mask, so 4.0 is as good as 4."""
    given = numbers.tolist() if isinstance(numbers, torch.Tensor) else list(numbers)
    whole = [int(number) for number in given]
    if whole != given:
        raise ValueError(f"{name} must hold whole numbers, but is {given}")
    return whole


def held_tensor(sequences: Any, name: str) -> torch.Tensor | None:
    """The `seqstart` or `seqlen` tensor of our sequences or xformers', if a program can have changed it."""
    if isinstance(sequences, Sequences):
        return sequences._tensors.get(name)
    return getattr(sequences, name, None)


def read_numbers(sequences: Any, name: str, read_back: bool = True) -> list[int]:
    """The present values of `seqstart` or `seqlen`. The list stands in where the tensor cannot be read."""
    tensor = held_tensor(sequences, name)
    if tensor is None or is_compiling() or not (read_back or tensor.device.type == "cpu"):
        return [int(number) for number in getattr(sequences, f"{name}_py")]
    return [int(number) for number in tensor.tolist()]

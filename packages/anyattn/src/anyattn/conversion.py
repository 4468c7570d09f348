"""Tensors to numpy arrays, for every dtype and with or without torch's numpy bridge."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NUMPY_FLOATS = (torch.float16, torch.float32, torch.float64)


def to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    """The values of a tensor on any device, with or without a gradient.

    bfloat16 and float8 become float32, which holds them exactly where float16 would overflow. Like `Tensor.numpy()`,
    the array may share memory with the tensor.
    """
    import numpy  # only this function needs it

    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"tensor must be a tensor, but is {type(tensor)}")
    tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
    if tensor.is_floating_point() and tensor.dtype not in _NUMPY_FLOATS:
        tensor = tensor.float()
    elif tensor.dtype == torch.complex32:
        tensor = tensor.to(torch.complex64)
    try:
        return tensor.numpy()
    except RuntimeError as error:
        if "Numpy is not available" not in str(error):
            raise
    # A torch built against numpy 1 cannot call numpy 2, but their memory layouts agree.
    tensor = tensor.contiguous()
    array = numpy.empty(tuple(tensor.shape), dtype=str(tensor.dtype).rpartition(".")[2])
    ctypes.memmove(array.ctypes.data, tensor.data_ptr(), array.nbytes)
    return array

"""Runs triton's kernels on the CPU, by translating the ttir that their real compilation leaves into C."""

from .errors import DeviceAssert, IllegalAccess, UnknownInput, Unsupported
from .finding import kernel_for
from .kernel import Kernel

__all__ = ["DeviceAssert", "IllegalAccess", "Kernel", "UnknownInput", "Unsupported", "kernel_for"]

"""The architectures that can be simulated, with the limits that decide whether a kernel launches."""

from dataclasses import dataclass


def architecture_name(capability: str) -> str:
    """Names a compute capability's architecture, as sm_86 for 8.6."""
    return "sm_" + capability.replace(".", "")


@dataclass(frozen=True)
class Architecture:
    major: int
    minor: int
    family: str
    cards: str
    """Its best-known cards, as an owner would look for them in a list."""
    card: str
    """The card that the simulator plays. It decides only the memory and the number of multiprocessors."""
    memory_gib: int
    multiprocessors: int
    threads_per_multiprocessor: int
    blocks_per_multiprocessor: int
    shared_kib_per_multiprocessor: int
    shared_kib_per_block: int
    """The most shared memory that a kernel may ask for."""
    needs_arm: bool = False
    """Whether it comes only in Arm machines, whose builds the simulator cannot run. It gets x86-64's instead."""

    @property
    def name(self) -> str:
        return f"sm_{self.major}{self.minor}"

    @property
    def capability(self) -> str:
        return f"{self.major}.{self.minor}"

    @property
    def simulated_name(self) -> str:
        return f"Simulated {self.card}"


# The limits are from the CUDA C++ Programming Guide's table "Technical Specifications per Compute Capability".
_ALL = (
    Architecture(6, 0, "Pascal", "P100", "P100", 16, 56, 2048, 32, 64, 48),
    Architecture(6, 1, "Pascal", "GTX 10, P40", "GTX 1080", 8, 20, 2048, 32, 96, 48),
    Architecture(7, 0, "Volta", "V100", "V100", 16, 80, 2048, 32, 96, 96),
    Architecture(7, 5, "Turing", "RTX 20, GTX 16, T4", "T4", 16, 40, 1024, 16, 64, 64),
    Architecture(8, 0, "Ampere", "A100", "A100", 40, 108, 2048, 32, 164, 163),
    Architecture(8, 6, "Ampere", "RTX 30, A10", "RTX 3090", 24, 82, 1536, 16, 100, 99),
    Architecture(8, 9, "Ada", "RTX 40, L4, L40", "RTX 4090", 24, 128, 1536, 24, 100, 99),
    Architecture(9, 0, "Hopper", "H100, H200", "H100", 80, 132, 2048, 32, 228, 227),
    Architecture(10, 0, "Blackwell", "B200", "B200", 180, 148, 2048, 32, 228, 227),
    Architecture(10, 3, "Blackwell", "B300", "B300", 268, 148, 2048, 32, 228, 227),
    Architecture(12, 0, "Blackwell", "RTX 50", "RTX 5090", 32, 170, 1536, 24, 100, 99),
    Architecture(12, 1, "Blackwell", "GB10", "GB10", 119, 48, 1536, 24, 100, 99, needs_arm=True),
)
ARCHITECTURES = {architecture.name: architecture for architecture in _ALL}
"""The architectures by name, oldest first."""

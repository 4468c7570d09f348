"""The packages that torchfarm knows by name, and the groups of them that it treats alike."""

TORCH = "torch"
TORCHVISION = "torchvision"
TORCHAUDIO = "torchaudio"
XFORMERS = "xformers"
TRITON = "triton"
NUMPY = "numpy"
SETUPTOOLS = "setuptools"

STACK = (TORCH, XFORMERS, TRITON)
"""What the table is about, beside Python."""
IMPORTED_DIRECTLY = (TORCH, XFORMERS)
"""The part of the stack that people ask for by name. triton comes with torch."""
RELEASED_WITH_TORCH = (TORCHVISION, TORCHAUDIO)
"""The packages that have a release for each of torch's, with numbers that go in step."""
TORCH_FAMILY = (TORCH, *RELEASED_WITH_TORCH)
"""The packages that must share one build label, such as +cu128."""
BUILT_FOR_TORCH = (*RELEASED_WITH_TORCH, XFORMERS)
"""The packages that are compiled against one release of torch."""
SUPPORTING = (NUMPY, SETUPTOOLS)
"""The packages that old releases of the stack import without saying which versions they can use."""
OF_TORCHS_BUILD = ("nvidia-cu", "nvidia-nccl", "nvidia-nv", "pytorch-triton", "cuda-bindings", "cuda-toolkit")
"""The prefixes of the packages that a build of torch brings. A frozen list has those of one build."""


def is_triton(package: str) -> bool:
    """Tells whether a package is triton or a port of it, such as triton-windows."""
    return package.startswith(TRITON)

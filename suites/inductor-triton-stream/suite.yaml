title: torch.compile imports get_cuda_stream, which triton no longer has
brief: triton too new for torch
source: https://github.com/pytorch/pytorch/issues/120199
kind: environment
requires: triton
packages: [torch, triton]
signatures: "cannot import name 'get_cuda_stream' from 'triton"
cause: >-
  Up to 2.2, torch's compiler takes the current CUDA stream from triton.runtime.jit. Later releases of triton than
  the one that such a torch asks for lack that function.
remedy: Use the triton that your torch asks for (2.1.0 for torch 2.1, 2.2.0 for torch 2.2), or torch 2.3 or later.

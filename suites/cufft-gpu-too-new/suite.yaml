title: The cuFFT of CUDA 11.7 fails on an RTX 40
source: https://github.com/rhasspy/piper/issues/295
packages: [torch]
fallback: true
signatures: 'cuFFT error: CUFFT_INTERNAL_ERROR'
cause: >-
  Owners of an RTX 40 get this from torch.stft and torch.fft with builds for CUDA 11.7, which torch 1.13 and 2.0 have by
  default. On another GPU or build, it most often means that the GPU's memory is full.
remedy: On an RTX 40, install a build of torch for CUDA 11.8 or later. Otherwise free some of the GPU's memory.
cures: []

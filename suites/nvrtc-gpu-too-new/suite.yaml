title: The CUDA compiler inside this torch does not know so new a GPU
brief: GPU too new for NVRTC
kind: environment
packages: [torch]
signatures: 'nvrtc: error: invalid value for --gpu-architecture'
cause: >-
  torch ships most kernels compiled, and those of an earlier GPU of the same family run. Others, such as prod and much
  of complex arithmetic, it compiles at their first use with NVRTC, which must know the very GPU.
remedy: Install a build of torch for a later CUDA. A B300 and a GB10 need 12.9.

title: triton has no float8_e4m3fn on this GPU
brief: GPU too old for float8
source: https://github.com/kijai/ComfyUI-WanVideoWrapper/issues/1030
kind: usage
requires: triton
packages: [triton]
signatures:
  - 'type fp8e4nv not supported in this architecture'
  - 'fp8e4nv data type is not supported on CUDA arch'
  - 'Conversion from/to f8e4m3nv is only supported on compute capability'
  - error: 'CompilationError'
    context: 'fp8e4nv data type is not supported on CUDA arch'
  # On an RTX 40, triton 2.2 and 2.3 print the reason, and then abort.
  - error: 'UNREACHABLE executed at \S{0,100}ElementwiseOpToLLVM'
    context: 'Conversion from/to f8e4m3nv is only supported on compute capability'
ask: the whole traceback, to see what triton could not compile
cause: >-
  triton converts float8_e4m3fn with instructions that came with the RTX 40 and the H100, and older triton uses them on
  the H100 alone. torch can store such weights on any GPU, so the error comes only with torch.compile or a triton
  kernel.
remedy: >-
  Use float8_e5m2 or float16 weights, or run this model without torch.compile. On an RTX 40, upgrade torch and its
  triton. On Windows, newer releases of triton-windows do the conversion on an RTX 30 too.

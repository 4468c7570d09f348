title: The assembler inside this triton does not know so new a GPU
brief: GPU too new for triton's ptxas
source: https://github.com/triton-lang/triton/issues/10331
kind: environment
requires: triton
packages: [triton]
signatures:
  - error: "Value 'sm_\\d{2,3}[af]?' is not defined for option 'gpu-name'"
    context: 'Internal Triton PTX codegen error'
cause: >-
  triton brings its own ptxas, whatever torch's CUDA is. That of CUDA 12.8 knows neither the B300 nor the GB10, so no
  triton kernel compiles for them, and torch.compile fails too.
remedy: Use a later torch with its own triton, or set TRITON_PTXAS_PATH to the ptxas of a CUDA that knows the GPU.

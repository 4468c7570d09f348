title: This triton cannot compile a half-precision matrix product for so old a GPU
brief: triton fails at float16 tl.dot
source: https://github.com/sgl-project/sglang/issues/7467
kind: environment
requires: triton
packages: [triton]
signatures:
  - 'Unsupported conversion from f16 to f16'
  # The compiler prints its reason, and then raises or aborts in other words.
  - error: 'PassManager::run failed|Unsupported rounding mode for conversion|UNREACHABLE executed at'
    context: 'Unsupported conversion from f16 to f16'
  - error: 'Failed to translate TritonGPU to LLVM IR'
    context: "invalid element type in packLLEElements\\. Expected 'f32' but got 'f16'"
  - 'Unexpected MMA layout version found'
ask: the lines that triton printed above the traceback
cause: >-
  Where triton does not use a GPU's tensor cores, it multiplies float16 blocks by a fallback that was broken until 3.4.
  triton 3.3, which comes with torch 2.7, takes that way for a T4, an RTX 20 or a V100. Earlier ones do for a GTX 10.
remedy: Move to torch 2.8 or later, with its own triton. On a GTX 10, a P40 or a P100, turn the triton kernel off.

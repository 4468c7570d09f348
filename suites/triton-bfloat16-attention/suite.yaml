title: This triton cannot compile attention in bfloat16
brief: triton fails at bfloat16 attention
kind: environment
requires: triton
packages: [triton]
signatures:
  - error: 'Failed to translate TritonGPU to LLVM IR'
    context: 'builtin\.unrealized_conversion_cast'
ask: the lines that triton printed above it
cause: triton 2.0 leaves a conversion in such a kernel that it cannot translate, and aborts the process.
remedy: Use torch 2.1 or later with its own triton, or give the kernel float16.

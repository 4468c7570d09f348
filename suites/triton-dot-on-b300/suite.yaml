title: This triton aborts on a matrix product for a B300
brief: triton aborts at tl.dot
source: https://github.com/triton-lang/triton/issues/8473
kind: environment
requires: triton
packages: [triton]
signatures: 'LLVM ERROR: Cannot select: intrinsic %llvm\.nvvm\.tcgen05\.'
cause: >-
  tl.dot uses the tensor memory of a B200 or a B300. The LLVM inside triton 3.5.0 has those instructions for the B200
  alone, and ends the process on a B300.
remedy: Use torch 2.10 or later with its own triton.

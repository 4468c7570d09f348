title: This triton cannot compile a float32 matrix product for a T4 or an RTX 20
brief: triton fails at float32 tl.dot
source: https://github.com/triton-lang/triton/issues/5557
kind: environment
requires: triton
packages: [triton]
signatures:
  - error: 'IndexError: map::at'
    context: 'triton'
ask: the whole traceback, to see whether triton's compiler raised it
cause: >-
  tl.dot multiplies float32 blocks in TF32 by default. This triton asks a Turing GPU's tensor cores for that, and has no
  instruction for it, since TF32 came with the A100.
remedy: Use torch 2.8 or later with its own triton, give the kernel float16, or pass allow_tf32=False to tl.dot.

title: This triton cannot reduce the result of a matrix product on so old a GPU
brief: triton fails at reducing tl.dot
source: https://github.com/unslothai/unsloth/issues/1336
kind: environment
requires: triton
packages: [triton]
signatures:
  - 'Unexpected srcLayout in ReduceOpConversion'
  - "'tt\\.reduce' op inferred type\\(s\\) .{0,200}versionMajor = 1"
  - error: 'PassManager::run failed'
    context: "'tt\\.reduce' op inferred type\\(s\\) .{0,200}versionMajor = 1"
ask: the lines that triton printed above the traceback
cause: >-
  Attention and fused losses take tl.max or tl.sum of what tl.dot gave. This triton cannot do so for every layout in
  which a V100's tensor cores leave a product. triton 2.0 treats a T4 or an RTX 20 as a V100.
remedy: Use a later torch with its own triton, or turn off the library's triton kernels on this GPU.

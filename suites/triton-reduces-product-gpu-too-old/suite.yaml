title: This triton cannot reduce the result of a matrix product on so old a GPU
brief: triton fails at reducing tl.dot
source: https://github.com/unslothai/unsloth/issues/1336
kind: environment
requires: triton
packages: [triton]
signatures:
  - 'Unexpected srcLayout in ReduceOpConversion'
  - 'Failed to compute parent layout for slice layout'
  - 'Unexpected mma -> mma layout conversion'
  - "'tt\\.reduce' op inferred type\\(s\\) .{0,200}versionMajor = 1"
  - error: 'PassManager::run failed'
    context: "'tt\\.reduce' op inferred type\\(s\\) .{0,200}versionMajor = 1"
ask: the lines that triton printed above the traceback
cause: >-
  Attention and fused losses take tl.max or tl.sum of what tl.dot gave, and go on with it. This triton cannot do so for
  every layout in which the tensor cores of a V100, a T4 or an RTX 20 leave a product.
remedy: Use torch 2.8 or later with its own triton, or turn off the library's triton kernels on this GPU.

title: This triton cannot compile a reduction for a GPU before the V100
brief: triton fails at tl.sum
source: https://github.com/unslothai/unsloth/issues/309
kind: environment
requires: triton
packages: [triton]
signatures: 'Cannot select: intrinsic %llvm\.nvvm\.shfl\.sync'
cause: >-
  tl.sum and tl.max pass values between threads with an instruction that this triton cannot emit for a GTX 10, a P40 or
  a P100. The compiler aborts the process.
remedy: Turn off the library's triton kernels on this GPU. The rest of torch works.
cures: []

title: torch.compile refuses a GPU from before the V100
brief: GPU too old to compile
source: https://github.com/apple/ml-cross-entropy/issues/41
kind: usage
refuses: compile
packages: [torch]
signatures: 'too old to be supported by the triton GPU compiler'
cause: >-
  torch.compile writes its GPU kernels in triton, and asks for compute capability 7.0. A GTX 10 has 6.1.
  The rest of torch works.
remedy: Do without torch.compile on this GPU. TORCHDYNAMO_DISABLE=1 turns it off in code that you cannot edit.
cures: []

title: torch.compile names a kernel's constants in a way that triton no longer takes
brief: triton too new for torch
kind: environment
requires: triton
packages: [torch, triton]
signatures:
  - error: "AssertionError: Set TORCH_LOGS"
    context: 'assert isinstance\(k, tuple\)'
ask: the whole traceback, to see whether it ends in triton's ASTSource
cause: >-
  torch 2.5 hands triton a kernel's constant arguments by their positions. From 3.3, triton wants names or tuples, and
  fails an assertion that has no message.
remedy: Use the triton that your torch asks for (3.1.0 for torch 2.5), or torch 2.7 with triton 3.3.

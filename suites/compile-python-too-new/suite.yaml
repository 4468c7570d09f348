title: torch.compile does not support this Python
brief: Python too new to compile
source: https://github.com/kyutai-labs/moshi/issues/156
kind: usage
refuses: compile
device_matters: false
packages: [python, torch]
signatures:
  - 'Dynamo is not supported on Python 3\.\d+'
  - 'torch\.compile is not supported on Python 3\.\d+'
  - 'Python 3\.\d+\+ not yet supported for torch\.compile'
cause: >-
  torch.compile reads Python's bytecode, which changes with each Python. torch ships wheels for a new Python
  a release or two before its compiler can follow. The rest of torch works.
remedy: Use a newer torch (2.4 or later for Python 3.12) or the Python before this one, or do without torch.compile.

title: xformers assigns to a triton kernel's source, which triton forbids
brief: triton too new for xformers
source: https://github.com/facebookresearch/xformers/issues/1229
kind: environment
requires: [xformers, triton]
packages: [xformers, triton]
signatures:
  - error: "Cannot set attribute 'src' directly|_set_src\\(\\) takes 1 positional argument"
    context: 'xformers'
ask: the whole traceback, to see whether it passes through xformers
cause: >-
  xformers generates triton kernels when it is imported on a GPU, and sets their src attribute.
  From 3.3, triton refuses that assignment.
remedy: >-
  Use the triton that your torch asks for, or xformers 0.0.30 or later.
  To keep these versions, call anyattn.install() before importing xformers, or run `python -m anyattn script.py`.

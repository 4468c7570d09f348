title: xformers has no memory_efficient_attention without mslk
brief: xformers takes its attention from mslk
source: https://github.com/facebookresearch/xformers/issues/1399
kind: environment
device_matters: false
requires: xformers
packages: [xformers, mslk]
signatures:
  - 'unavailable because mslk could not be imported'
  - "module 'xformers\\.ops' has no attribute 'memory_efficient_attention"
  - "module 'xformers\\.ops' has no attribute 'fmha'"
  - "cannot import name 'memory_efficient_attention\\w*' from 'xformers\\.ops'"
  - error: "No module named 'mslk[.']"
    context: 'xformers'
cause: >-
  xformers moved its attention into the mslk package. The mslk on PyPI is an empty placeholder,
  so xformers.ops imports but lacks the function.
remedy: >-
  Install mslk from the PyTorch index that matches your torch, or use an xformers before 0.0.36.
  To keep these versions, call anyattn.install() before importing xformers, or run `python -m anyattn script.py`.

title: xformers cannot load its compiled extension
brief: xformers for another torch
source: https://github.com/facebookresearch/xformers/issues/982
kind: environment
requires: xformers
packages: [torch, xformers]
signatures:
  - "xFormers can't load C\\+\\+/CUDA extensions"
  - 'Need to compile C\+\+ extensions to (?:use all xFormers|get sparse attention)'
  - 'xformers[\\/][\w\\/]{0,30}_C\w{0,20}\.so: undefined symbol'
  - 'No such operator xformers::\w{1,80} - did you forget to build'
  # From 0.0.32, FlashAttention 3's extension is imported unguarded, so on Windows `import xformers.ops` itself fails.
  - error: 'DLL load failed while importing _C\b'
    context: 'from \.{3}flash_attn_3 import _C\b'
  # "operator wasn't built" is no evidence: sound installs say it of their optional kernels.
  - error: 'No operator found for .?memory_efficient_attention|memory_efficient_attention.? does not support inputs'
    context: "xFormers wasn't buil[dt] with CUDA"
ask: the lines under each "is not supported because", which name the cause
cause: >-
  Each xformers wheel is compiled for one build of torch, and this is another. The import mostly just logs a warning,
  and the failure comes later, as "No operator found" at the first attention call on a GPU.
remedy: >-
  Install torch and xformers in one command, from one index, so that the resolver pairs them.
  To keep these versions, call anyattn.install() before importing xformers, or run `python -m anyattn script.py`.

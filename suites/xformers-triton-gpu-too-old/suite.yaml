title: xformers refuses its triton operators on a GPU before the A100
brief: GPU too old for xformers' triton operators
source: https://github.com/facebookresearch/xformers/issues/1240
kind: usage
requires: [xformers, triton]
packages: [xformers]
signatures: 'Triton is needed for (?:forward|backward) pass but it is not available'
cause: >-
  xformers writes index_select_cat, scaled_index_add and some others in triton. It turns them off on a GPU before the
  A100, and where triton does not import. Its attention does not need them.
remedy: Call anyattn.install() before importing xformers, or run `python -m anyattn script.py`.
cures: anyattn

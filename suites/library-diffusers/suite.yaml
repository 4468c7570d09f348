title: A Stable Diffusion pipeline makes an image in two steps
library: diffusers
requires: [diffusers, transformers]
profiles: [libraries]

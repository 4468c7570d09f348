title: A ViT and a ConvNeXt are trained for a step
library: timm
requires: [timm]
profiles: [libraries]

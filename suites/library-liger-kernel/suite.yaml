title: Its RMSNorm and cross entropy run forward and backward
library: liger-kernel
requires: [liger-kernel, transformers]
profiles: [libraries]

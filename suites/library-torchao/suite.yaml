title: A network's weights are quantized to int8, and it is run
library: torchao
requires: [torchao]
profiles: [libraries]

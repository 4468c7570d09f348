title: A linear layer is quantized to NF4, and run
library: bitsandbytes
requires: [bitsandbytes]
profiles: [libraries]

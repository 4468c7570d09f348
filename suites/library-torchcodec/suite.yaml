title: A video is decoded on the CPU, and its frames go to the device
library: torchcodec
requires: [torchcodec]
profiles: [libraries]

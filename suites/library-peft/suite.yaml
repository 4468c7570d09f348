title: A Llama gets a LoRA, which is trained for a step and merged
library: peft
requires: [peft, transformers]
profiles: [libraries]

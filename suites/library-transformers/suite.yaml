title: A Llama is saved, loaded, trained for a step, and generates
library: transformers
requires: [transformers]
profiles: [libraries]

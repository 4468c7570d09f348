"""The GPUs that torchfarm knows: their architectures, and the names that people call them."""

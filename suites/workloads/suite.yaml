title: Real work runs, and gives the right numbers
packages: [torch, triton, xformers]
# It compiles some twenty kernels for each GPU.
profiles: [nightly, validation]

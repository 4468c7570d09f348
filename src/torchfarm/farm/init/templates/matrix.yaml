version: 1
suites: @SUITES@ # add `builtin` for the known failures of torch, xformers and triton
packages: @PACKAGES@ # installed in every cell
build_constraints: @CONSTRAINTS@ # limits on the tools that build your project, such as an old setuptools
env: {} # variables that tests need: they do not see your shell's
simulate_gpus: [] # such as [T4, "RTX 5090"]: the tests run on these too, and need no GPU
# If your tests need a GPU, add `cpu: false`. If they take an option for it, add `gpu_args: [--device, cuda]`.

profiles:
  default: # for your desk and for pull requests: the oldest and the newest @AXIS@
@DEFAULT@
  nightly: # @ABOUT_NIGHTLY@
@NIGHTLY@

version: 1
suites: @SUITES@ # add `builtin` for the known failures of torch, xformers and triton
packages: @PACKAGES@ # installed in every cell
files: [] # what tests read outside their folders, unless it is small and tracked by git

profiles:
  default:
    - {python: "3.12", torch: ["2.5", latest]}
  nightly: # new releases join by themselves
    - {python: ["3.10", "3.13"], torch: ">=2.5"}

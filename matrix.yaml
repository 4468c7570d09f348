version: 1
# Nearly every real environment has these two, and old releases import them without saying so.
packages: [numpy, setuptools]

profiles:
  default:
    # The five reporters' environments. All but the last are as they were at the time of the report.
    - {python: "3.8", torch: "1.12.1", as_of: 2022-08-06} # clip-as-service#797
    - {python: "3.9", torch: "1.13.1", xformers: "0.0.16", as_of: 2023-06-01} # ODISE#26
    - {python: "3.8", torch: "2.0.1", xformers: "0.0.20", as_of: 2023-07-01} # EVA#92
    - {python: "3.8", torch: "2.1.1", as_of: 2023-11-30} # segment-anything-fast#95
    - &token-error # EVA#170
      {python: "3.12", torch: "2.3.0", xformers: "0.0.26.post1", triton: "3.1.0", force: true, from_source: [xformers]}
    # Today's.
    - {python: "3.12", torch: latest, xformers: [latest, "0.0.35"]}
    # No wheel exists.
    - {python: "3.12", torch: "2.0.1"}
    # One package upgraded by hand.
    - {python: "3.12", torch: "2.3.0", xformers: "0.0.27", triton: ["3.1.0", "3.2.0"], force: true}
    - {python: "3.8", torch: "2.0.1", xformers: "0.0.26.post1", force: true, as_of: 2024-06-01}

  smoke:
    - {python: "3.10", torch: "1.13.1", xformers: "0.0.16", packages: &of-its-time ["numpy<2", "setuptools<70"]}

  nightly:
    # Every xformers release, with the torch that it asks for.
    - {python: "3.10", torch: auto, xformers: ">=0.0.16,<0.0.26", packages: *of-its-time}
    - {python: "3.10", torch: auto, xformers: ">=0.0.26"}
    # Every torch series, alone and with the xformers that an installer picks for it.
    - {python: "3.10", torch: ">=1.12,<2.3", xformers: none, packages: *of-its-time}
    - {python: "3.12", torch: ">=1.12,<2.3", xformers: none, packages: *of-its-time}
    - {python: "3.12", torch: ">=2.3", xformers: [none, auto]}
    - {python: "3.12", torch: latest, xformers: "0.0.35"}
    # Every Python.
    - {python: ">=3.8", torch: ["2.4", "2.9", latest], xformers: auto}
    # triton upgraded by hand.
    - *token-error
    - {python: "3.12", torch: "2.5.1", xformers: "0.0.28.post3", triton: ">=3.1", force: true}
    - {python: "3.10", torch: "2.1.2", xformers: "0.0.23.post1", triton: "3.0.0", force: true, packages: *of-its-time}
    # xformers, or torchvision, from another torch's time.
    - {python: "3.12", torch: "2.5.1", xformers: ["0.0.27", "0.0.31"], force: true}
    - {python: "3.10", torch: "2.0.1", xformers: "0.0.26.post1", force: true, packages: *of-its-time}
    - {python: "3.12", torch: ["2.5.1", "2.6.0"], torchvision: ["0.20.1", "0.21.0"], force: true}
    # An old torch with today's numpy or setuptools, or with no setuptools.
    - {python: "3.10", torch: ["1.13", "2.0", "2.1", "2.2", "2.3"], numpy: "2.2", packages: "setuptools<70"}
    - {python: "3.10", torch: ["2.1", "2.3"], setuptools: [latest, none], packages: "numpy<2"}

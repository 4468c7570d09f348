version: 1
# Nearly every real environment has these two, and old releases import them without saying so.
packages: [numpy, setuptools]
# A T4 or RTX 20, an RTX 30, and an RTX 50.
simulate_gpus: [sm_75, sm_86, sm_120]
resolve_for: all
record_contents: true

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
    # Sound on a CPU, and not on an RTX 50.
    - {python: "3.12", torch: "2.8.0", xformers: "0.0.32.post2"}
    - {python: "3.12", torch: "2.9.1", xformers: "0.0.33.post2"}
    # No wheel exists.
    - {python: "3.12", torch: "2.0.1"}
    # One package upgraded by hand.
    - {python: "3.12", torch: "2.3.0", xformers: "0.0.27", triton: ["3.1.0", "3.2.0"], force: true}
    - {python: "3.8", torch: "2.0.1", xformers: "0.0.26.post1", force: true, as_of: 2024-06-01}

  smoke:
    - python: "3.10"
      torch: "1.13.1"
      xformers: "0.0.16"
      packages: &of-its-time ["numpy<2", "setuptools<70"]
      simulate_gpus: sm_86

  # The environments and GPUs of suites/owners-reports/reports.yaml.
  validation:
    - {python: "3.10", torch: "1.12.1", packages: *of-its-time, simulate_gpus: [sm_75, sm_80]}
    - {python: "3.10", torch: "1.13.0", packages: *of-its-time, simulate_gpus: sm_90}
    - python: "3.10"
      torch: "1.13.1"
      xformers: "0.0.16"
      packages: *of-its-time
      simulate_gpus: [sm_70, sm_75, sm_86, sm_89]
    - {python: "3.10", torch: "2.0.1", xformers: "0.0.21", packages: *of-its-time, simulate_gpus: [sm_70, sm_86, sm_90]}
    - {python: "3.10", torch: ["2.1.0", "2.3.1"], packages: *of-its-time, simulate_gpus: sm_70}
    - {python: "3.10", torch: ["2.1.1", "2.1.2", "2.3.0"], packages: *of-its-time, simulate_gpus: sm_75}
    - {python: "3.10", torch: "2.2.0", xformers: "0.0.24", packages: *of-its-time, simulate_gpus: [sm_61, sm_70, sm_80]}
    - {python: "3.12", torch: "2.2.2", packages: *of-its-time, simulate_gpus: sm_70}
    - {python: "3.10", torch: "2.5.0", simulate_gpus: sm_120}
    - {python: "3.12", torch: "2.5.1", xformers: "0.0.28.post3", simulate_gpus: [sm_61, sm_70, sm_75, sm_89]}
    - {python: "3.12", torch: "2.6.0", simulate_gpus: [sm_61, sm_75, sm_89]}
    - {python: "3.12", torch: "2.7.0", xformers: "0.0.30", simulate_gpus: [sm_89, sm_100]}
    - {python: "3.12", torch: "2.7.1", simulate_gpus: sm_75}
    - python: "3.12"
      torch: "2.8.0"
      xformers: "0.0.32.post2"
      simulate_gpus: [sm_61, sm_80, sm_89, sm_100, sm_103, sm_120]
    - {python: "3.12", torch: "2.8.0", triton: "3.2.0", force: true, simulate_gpus: sm_120}
    - {python: "3.12", torch: "2.9.0", xformers: "0.0.33.post1", simulate_gpus: [sm_120, sm_121]}
    - {python: "3.12", torch: "2.10.0", simulate_gpus: sm_60}
    - {python: "3.12", torch: "2.13.0", simulate_gpus: sm_121}
    - {python: "3.12", torch: "2.14.0", simulate_gpus: sm_61}

  nightly:
    # Every xformers release with the torch that it asks for, on every Python.
    - &old-xformers
      python: &every-python [">=3.8", "3.15"] # a range ends at 3.14
      torch: auto
      xformers: ">=0.0.16,<0.0.26"
      packages: &old-family [torchvision, torchaudio, "numpy<2", "setuptools<70"]
      simulate_gpus: none
    - &xformers {<<: *old-xformers, xformers: ">=0.0.26", packages: &family [torchvision, torchaudio]}
    # Every torch series alone, on every Python. torchvision and torchaudio came later than torch to 3.11 and 3.13.
    - &oldest-torch
      python: *every-python
      torch: ">=1.12,<2"
      xformers: none
      packages:
        - "torchvision; python_version < '3.11'"
        - "torchaudio; python_version < '3.11'"
        - "numpy<2"
        - "setuptools<70"
      simulate_gpus: none
    - &old-torch {<<: *oldest-torch, torch: ">=2,<2.3", packages: *old-family}
    - &torch-before-3-13
      <<: *oldest-torch
      torch: ">=2.3,<2.6"
      packages: ["torchvision; python_version < '3.13'", "torchaudio; python_version < '3.13'"]
    - &torch {<<: *oldest-torch, torch: [">=2.6,<2.11", ">=2.13"], packages: *family}
    # torchaudio 2.11.1 does not say that it needs torch 2.13.
    - &torch-2-11 {<<: *oldest-torch, torch: ">=2.11,<2.13", packages: [torchvision, "torchaudio==2.11.0"]}
    # Each of those on every GPU, on one Python.
    - {<<: *old-xformers, python: "3.10", simulate_gpus: all}
    - {<<: *xformers, python: "3.10", xformers: "0.0.26.post1", simulate_gpus: all}
    - {<<: *xformers, python: "3.12", xformers: ">=0.0.27", simulate_gpus: all}
    - {<<: *oldest-torch, python: "3.10", simulate_gpus: all}
    - {<<: *old-torch, python: "3.10", simulate_gpus: all}
    - {<<: *torch-before-3-13, python: "3.12", simulate_gpus: all}
    - {<<: *torch, python: "3.12", simulate_gpus: all}
    - {<<: *torch-2-11, python: "3.12", simulate_gpus: all}
    # On these Pythons, the same request gets another triton or another torch.
    - {<<: *xformers, python: "3.10", xformers: ["0.0.27", "0.0.35"], simulate_gpus: all}
    - {<<: *old-torch, python: "3.12", torch: "2.2", simulate_gpus: all}
    - {<<: *torch-before-3-13, python: "3.10", torch: "2.3", simulate_gpus: all}
    - {<<: *torch-before-3-13, python: "3.13", torch: "2.5", simulate_gpus: all}
    # From 0.0.35, xformers accepts any later torch than the one that it was built for.
    - &own-torch {<<: *xformers, python: ">=3.10", torch: "2.10", xformers: "0.0.35"}
    - {<<: *own-torch, python: "3.12", simulate_gpus: all}
    - {python: "3.12", torch: ["2.10", ">=2.13"], xformers: auto, packages: *family, simulate_gpus: all}
    - {<<: *torch-2-11, python: "3.12", xformers: auto, simulate_gpus: all}
    # triton upgraded by hand.
    - {<<: *token-error, simulate_gpus: all}
    - &forced {python: "3.12", torch: "2.5.1", xformers: "0.0.28.post3", triton: ">=3.1", force: true, simulate_gpus: all}
    - {<<: *forced, python: "3.10", torch: "2.1.2", xformers: "0.0.23.post1", triton: "3.0.0", packages: *of-its-time}
    - {python: "3.12", torch: "2.8.0", triton: "3.2.0", force: true, simulate_gpus: all}
    # xformers, or torchvision, from another torch's time.
    - &other-xformers {python: "3.12", torch: "2.5.1", xformers: ["0.0.27", "0.0.31"], force: true, simulate_gpus: all}
    - {<<: *other-xformers, python: "3.10", torch: "2.0.1", xformers: "0.0.26.post1", packages: *of-its-time}
    - {python: "3.12", torch: ["2.5.1", "2.6.0"], torchvision: ["0.20.1", "0.21.0"], force: true, simulate_gpus: none}
    # An old torch with today's numpy or setuptools, or with no setuptools.
    - python: "3.10"
      torch: ["1.13", "2.0", "2.1", "2.2", "2.3"]
      numpy: "2.2"
      packages: "setuptools<70"
      simulate_gpus: none
    - {python: "3.10", torch: ["2.1", "2.3"], setuptools: [latest, none], packages: "numpy<2", simulate_gpus: none}
    # torchaudio from another torch's time. Installers pick the first two of these by themselves.
    - {python: "3.12", torch: "2.5.1", torchaudio: "2.11.0", simulate_gpus: none}
    - {python: "3.12", torch: "2.12", torchaudio: "2.11.1", simulate_gpus: none}
    - {python: "3.12", torch: "2.5.1", torchaudio: "2.6.0", force: true, simulate_gpus: none}
    # One of torch's NVIDIA libraries from an older CUDA.
    - {python: "3.12", torch: "2.5.1", nvidia-nvjitlink-cu12: "12.1.105", force: true, simulate_gpus: none}
    # No triton, as on Windows, and the libraries that some suites need.
    - python: "3.12"
      torch: "2.5.1"
      xformers: "0.0.28.post3"
      triton: none
      packages: ["torchaudio==2.5.1", soundfile, "transformers==4.57.*"]
      simulate_gpus: all
    - python: "3.12"
      torch: "2.9.1"
      packages: ["torchaudio==2.9.1", "torchcodec==0.8.1", "transformers==4.57.*"]
      simulate_gpus: none
      name: torchcodec
    # The last torchaudio that reads files without torchcodec.
    - {python: "3.12", torch: "2.8", packages: [torchvision, torchaudio, soundfile], simulate_gpus: all, name: soundfile}
    # The Python whose pickler refuses torch.save, and the one whose inspect misreads torch's source.
    - {python: "3.13.0", torch: ["2.5", "2.6"], simulate_gpus: none}
    - {python: "3.13.8", torch: "2.11", simulate_gpus: none}

  # For `torchfarm libraries`. The libraries' newest releases need Python 3.11.
  libraries:
    - {python: "3.11", torch: ">=2,<2.3", packages: [torchvision, "numpy<2", "setuptools<70"]}
    - {python: "3.11", torch: "2.3", packages: torchvision}
    - {python: "3.12", torch: ">=2.4", packages: torchvision}

  # For Windows, or `nox -s windows`. There the default index has CPU builds.
  windows:
    # Every torch series alone.
    - &old-alone
      python: "3.10"
      torch: ">=2,<2.4"
      xformers: none
      packages: [torchvision, "numpy<2", "setuptools<70"]
      simulate_gpus: none
    - &alone {<<: *old-alone, python: "3.12", torch: ">=2.4", packages: torchvision}
    # The release that lacks a DLL, and the oldest and the newest Python.
    - {<<: *alone, torch: "2.4.0"}
    - {<<: *alone, python: "3.8", torch: "2.4"}
    - {<<: *alone, python: "3.14", torch: "2.10"}
    # xformers is built for CUDA, and so for another torch than the one that comes with it.
    - {python: "3.10", torch: auto, xformers: ["0.0.22", "0.0.27"], packages: *of-its-time, simulate_gpus: none}
    - {python: "3.12", torch: auto, xformers: ["0.0.29.post3", "0.0.32.post2", "0.0.33.post2"], simulate_gpus: none}
    - {python: "3.12", torch: latest, xformers: latest, simulate_gpus: none}
    # triton's port in the series that goes with torch, and in a later one. And a library that needs it, without it.
    - {python: "3.12", torch: "2.8", triton-windows: ["3.4", "3.5"], packages: sageattention, simulate_gpus: none}
    - {python: "3.12", torch: "2.5", triton-windows: ["3.1", "3.2"], simulate_gpus: none}
    - {python: "3.12", torch: "2.8", triton-windows: none, packages: sageattention, simulate_gpus: none}
    # PyQt5 brings an old C++ runtime.
    - {python: "3.12", torch: ["2.8", "2.9"], pyqt5: "5.15", simulate_gpus: none}
    # An old torch with today's numpy, and torchvision from another torch's time.
    - {python: "3.10", torch: "2.2", numpy: "2.2", packages: "setuptools<70", simulate_gpus: none}
    - {python: "3.12", torch: "2.6.0", torchvision: "0.20.1", force: true, simulate_gpus: none}

  macos: [*old-alone, *alone, {<<: *alone, python: "3.14", torch: latest}]

  # PyTorch's CUDA builds for Windows. Without a GPU, they show what imports.
  windows-cuda:
    - &cuda-build
      name: cu124
      indexes: https://download.pytorch.org/whl/cu124
      python: "3.12"
      torch: ["2.4", "2.5", "2.6"]
      xformers: [none, auto]
      packages: torchvision
      simulate_gpus: none
    - {<<: *cuda-build, name: cu128, indexes: "https://download.pytorch.org/whl/cu128", torch: ["2.7", "2.8", "2.9", "2.10"]}
    - {<<: *cuda-build, name: cu130, indexes: "https://download.pytorch.org/whl/cu130", torch: ["2.11", "2.12", "2.13", "2.14"]}
    - {<<: *cuda-build, name: cu132, indexes: "https://download.pytorch.org/whl/cu132", torch: ["2.15", latest]}

  # PyTorch's own builds, for contents.zip alone. No ranges, so that listing the cells needs no access to that index.
  builds:
    - name: cu118
      indexes: https://download.pytorch.org/whl/cu118
      python: "3.10"
      torch: ["2.0", "2.1", "2.2", "2.3", "2.4", "2.5", "2.6", "2.7"]
    - name: cu121
      indexes: https://download.pytorch.org/whl/cu121
      python: "3.10"
      torch: ["2.1", "2.2", "2.3", "2.4", "2.5"]
    - name: cu124
      indexes: https://download.pytorch.org/whl/cu124
      python: "3.12"
      torch: ["2.4", "2.5", "2.6"]
    - name: cu126
      indexes: https://download.pytorch.org/whl/cu126
      python: "3.12"
      torch: ["2.6", "2.7", "2.8", "2.9", "2.10", "2.11", "2.12", "2.13", "2.14"]
    - name: cu128
      indexes: https://download.pytorch.org/whl/cu128
      python: "3.12"
      torch: ["2.7", "2.8", "2.9", "2.10", "2.11"]
    - name: cu130
      indexes: https://download.pytorch.org/whl/cu130
      python: "3.12"
      torch: ["2.9", "2.10", "2.11", "2.12", "2.13", "2.14"]
    - name: cu132
      indexes: https://download.pytorch.org/whl/cu132
      python: "3.12"
      torch: ["2.12", "2.13", "2.14", "2.15", latest]
    - name: cu134
      indexes: https://download.pytorch.org/whl/cu134
      python: "3.12"
      torch: ["2.15", latest]

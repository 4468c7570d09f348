# What pip and uv say when they refuse.
rules:
  installed-conflict:
    title: "{package} does not go with the installed {needed}"
    lookup: installed-conflict
    signatures:
      - "(?P<package>[A-Za-z][\\w.-]{0,60}) (?P<version>\\d[\\w.+]{0,40}) (?:requires|has requirement) (?P<needed>torch|torchvision|torchaudio|xformers|triton)(?P<range>[<>=!~][\\w.+*<>=!~,]{1,80}?)(?:; [^,]{1,160})?, but you(?:'ll)? have \\w+ (?P<installed>\\d[\\w.+]{0,40}\\w)"
      - "The package `(?P<package>[\\w.-]{1,60})` requires `(?P<needed>torch|torchvision|torchaudio|xformers|triton)(?P<range>[<>=!~][^`;]{1,80})[^`]{0,160}`, but `(?P<installed>[\\w.+]{1,40})` is installed"
    unnamed: {version: as installed}
    cause: >-
      {package} {version} needs {needed}{range}, and {needed} {installed} is installed. An install moved one of them and
      left the other behind.
    remedy: Install a {package} that was made for {needed} {installed}, or go to {needed}{range}.
  installed-conflict-elsewhere:
    title: "{package} does not go with the installed {needed}"
    lookup: installed-conflict
    fallback: true
    symptom_of: [any]
    signatures:
      - "(?P<package>[A-Za-z][\\w.-]{0,60}) (?P<version>\\d[\\w.+]{0,40}) (?:requires|has requirement) (?P<needed>[A-Za-z][\\w.-]{0,60})(?P<range>[<>=!~][\\w.+*<>=!~,]{1,80}?)(?:; [^,]{1,160})?, but you(?:'ll)? have [\\w.-]+ (?P<installed>\\d[\\w.+]{0,40}\\w)"
      - "The package `(?P<package>[\\w.-]{1,60})` requires `(?P<needed>[\\w.-]{1,60})(?P<range>[<>=!~][^`;]{1,80})[^`]{0,160}`, but `(?P<installed>[\\w.+]{1,40})` is installed"
    unnamed: {version: as installed}
    cause: "{package} {version} needs {needed}{range}, and an install has left {needed} {installed} beside it."
    remedy: Install {needed}{range}, or a {package} that takes {needed} {installed}. If the program runs, ignore it.
  requested-conflict-elsewhere:
    title: The requested packages contradict each other
    lookup: requested-conflict
    fallback: true
    signatures:
      - "because these package versions have conflicting dependencies"
      - error: "No solution found when resolving .{0,2000}?depends? on "
        unless: "has no wheels|have no wheels|there is no version of|no wheels are available|was not found in the package registry"
    cause: No release of some package lies in all the ranges that are asked of it.
    remedy: Loosen the pin that matters least to you, or let `torchfarm setup` choose versions for the repository.
  requested-conflict:
    title: The requested packages need different versions of {needed}
    lookup: requested-conflict
    signatures:
      - "The conflict is caused by: .{0,1500}?(?:depends on|requested(?: \\(constraint\\))?) (?P<needed>torch|torchvision|torchaudio|xformers|triton)(?![\\w-])"
      - "Cannot install .{0,400}?(?P<needed>torch|xformers|triton).{0,400}? because these package versions have conflicting dependencies"
      - error: "No solution found when resolving .{0,2000}?depends? on (?P<needed>torch|torchvision|torchaudio|xformers|triton)(?:\\{[^}]{0,200}\\})?[<>=~]"
        unless: "has no wheels|have no wheels|there is no version of|no wheels are available"
      - "depends on (?P<needed>torch|torchvision|torchaudio|xformers|triton) \\([^)]{1,60}\\).{0,1500}?version solving failed"
    cause: >-
      The requirements contradict each other. torchvision, torchaudio, xformers and vllm each need one exact torch, so
      they cannot be pinned apart from it.
    remedy: Pin only the package that matters most to you, and leave the versions of the others to the resolver.
  build-label-without-index:
    title: The index that was asked has no {package} {version}+{label}
    lookup: build-label
    signatures:
      - "(?:satisfies the requirement|No matching distribution found for|there is no version of) (?P<package>torch|torchvision|torchaudio|xformers)(?:\\{[^}]{0,200}\\})?==(?P<version>\\d[\\w.]{0,30})\\+(?P<label>cu\\d{2,3}|cpu|rocm[\\d.]{0,6}\\d|xpu)"
      - "Unable to find installation candidates for (?P<package>torch|torchvision|torchaudio) \\((?P<version>\\d[\\w.]{0,30})\\+(?P<label>cu\\d{2,3}|cpu)"
    cause: A version with +{label} is only on PyTorch's own index for that build, and not on the default one.
    remedy: >-
      On Linux or Windows, add `--extra-index-url https://download.pytorch.org/whl/{label}`. If that is there already,
      this release has no wheel for your Python or system. On a Mac, leave out +{label}: its builds have no label.
  extension-label-without-page:
    title: "{package} {version}+{label} is not on the package index"
    lookup: extension-label
    lookup_decides: true
    signatures: "(?:satisfies the requirement|No matching distribution found for|there is no version of) (?P<package>[\\w.-]{1,60})==(?P<version>\\d[\\w.]{0,30})\\+(?P<label>\\w{1,30})"
    unnamed: {page: its makers' own page}
    cause: A build with that label is only on {page}, which the installer was not given.
    remedy: Add that page with --find-links, also at the top of a requirements file or of an environment's pip section.
  python-refused:
    title: "{package} needs another Python"
    signatures:
      - "Package '(?P<package>[\\w.-]{1,60})' requires a different Python: (?P<python>[\\d.]{3,10}) not in '(?P<range>[\\d.*<>=!~,]{1,60})'"
    cause: "{package} allows only Python {range}, and this is {python}."
    remedy: Make the environment with such a Python.
    cures: "python{range}"
  triton-without-wheel:
    title: "{package} has no wheel for this system"
    signatures:
      - "satisfies the requirement (?P<package>triton|nvidia-nccl-cu1\\d)(?![\\w-])[^()]{0,160}(?:\\(from [^v][^)]{0,80}\\) )?\\(from versions: none\\)"
      - "Distribution `(?P<package>triton|nvidia-[\\w-]{1,40})==[^`]{1,200}` can't be installed because it doesn't have a source distribution or wheel"
      - "(?P<package>triton|nvidia-[\\w-]{1,40})[<>=][^ ]{1,80} ha(?:s|ve) no wheels with a matching platform"
      - "Unable to find installation candidates for (?P<package>triton|nvidia-[\\w-]{1,40})"
    cause: >-
      {package} is published for Linux, and not for Windows or macOS. A list of requirements that was made on Linux
      names it all the same. On Linux, it has no wheel for this Python or processor.
    remedy: >-
      Take it off the list, or add `; sys_platform == "linux"` to it: torch runs without it. On Windows, the
      triton-windows package can stand in for triton.
  triton-of-a-nightly:
    title: "{package} is not on the index that was asked"
    signatures: "(?:satisfies the requirement|No matching distribution found for) (?P<package>triton-nightly|pytorch-triton(?:-rocm|-xpu)?)(?![\\w-])"
    cause: >-
      {package} is a name for triton's builds between releases. They are on their makers' own indexes, for Linux alone
      and for a limited time.
    remedy: Use a released torch, which brings its triton. On Windows, the triton-windows package can stand in for it.
  no-wheel:
    title: "{package}{range} has no wheel for this Python or system"
    lookup: no-wheel
    fallback: true
    symptom_of: [build-label-without-index, extension-label-without-page, python-refused, wrong-package-name, triton-of-a-nightly, triton-without-wheel, index-unreachable]
    signatures:
      - "(?:satisfies the requirement|No matching distribution found for) (?P<package>[A-Za-z][\\w.-]{0,60})(?<!\\.)(?![\\w-])(?:\\[[\\w,-]{1,60}\\])?(?P<range>[<>=!~][\\w.+*<>=!~,]{1,80})?"
      - "Distribution `(?P<package>[A-Za-z][\\w.-]{0,60})(?P<range>==[\\w.+]{1,40})[^`]{0,200}` can't be installed because it doesn't have a source distribution or wheel"
      - "(?P<package>[A-Za-z][\\w.-]{0,60})(?:\\{[^}]{0,200}\\})?(?P<range>[<>=!~][\\w.+*<>=!~,]{1,80})? (?:ha(?:s|ve) no wheels|is unusable because no wheels are available) with a matching"
      - "there is no version of (?P<package>[A-Za-z][\\w.-]{0,60})(?:\\{[^}]{0,200}\\})?(?P<range>==[\\w.]{1,40})"
      - "Unable to find installation candidates for (?P<package>[A-Za-z][\\w.-]{0,60}) "
    unnamed: {range: ""}
    cause: >-
      Each release has wheels for a few versions of Python, on 64-bit Linux, Windows and macOS, and the index that was
      asked has none for yours. Most often the Python is newer than the release.
    remedy: Make the environment with a Python that this release has wheels for, or ask for a release that has one for yours.
  wheel-for-another-python:
    title: The wheel is for another Python or system
    signatures: "(?P<wheel>\\b[\\w.+%-]{1,160}\\.whl) is not a supported wheel on this platform"
    cause: The end of the name {wheel} says which Python (cp310 is 3.10) and which system it is for, and yours is another.
    remedy: Take the wheel whose name fits `python --version` and your system. `python -m pip debug --verbose` lists the tags.
  index-unreachable:
    title: The package index could not be reached
    signatures:
      - "Retrying \\(Retry\\(total=0.{0,900}?/(?:torch|torchvision|torchaudio|xformers|triton)/"
      - "Could not fetch URL \\S{1,200}/(?:torch|torchvision|torchaudio|xformers|triton)/"
      - "HTTPSConnectionPool\\(host='download\\.pytorch\\.org', port=443\\): Read timed out"
    cause: The connection failed, so pip saw no release at all. This says nothing about versions.
    remedy: Check the network, the proxy and the certificates, and try again.
  conda-lacks-torch:
    title: The conda channels that were asked have no such {package}
    signatures: "packages are not available from current channels: .{0,300}?(?P<package>pytorch|torchvision|torchaudio|torch|xformers)"
    cause: >-
      In conda, torch is called pytorch, and PyTorch's own channel ends at 2.5. Each release is there for a few systems
      and Pythons, and its CUDA builds for no Mac.
    remedy: Add `-c pytorch -c nvidia` for a release up to 2.5, or use conda-forge, or install it with pip.
  install-out-of-space:
    title: The install ran out of disk space
    signatures: "Could not install packages due to an (?:OS|Environment)Error: \\[Errno 28\\]"
    cause: torch and its CUDA libraries take several gigabytes, and pip first unpacks them in the temporary folder.
    remedy: Set TMPDIR to a folder with room, and add --no-cache-dir. Without a GPU, the CPU build is far smaller.
  install-out-of-memory:
    title: pip ran out of memory on a large wheel
    signatures:
      - error: "MemoryError|Memoryview is too large"
        context: "pip/_vendor/(?:cachecontrol|msgpack)"
      - "Downloading \\S{0,200}(?:torch|nvidia_\\w{1,30})-\\S{1,120}\\.whl \\([\\d.]{1,7} [MG]B\\)[^A-Z]{0,200}(?:[MG]B[^A-Z]{0,60}){0,2}Killed"
    cause: An older pip holds a whole download in memory to cache it, and torch's wheels are of up to 3 GB.
    remedy: Add --no-cache-dir, or upgrade pip. In a container, raise its memory limit.
  metadata-damaged:
    title: The installed {package} has lost its metadata
    signatures: "No such file or directory: '(?P<folder>[^']{1,300}/(?P<package>[\\w.]{1,60})-\\d[\\w.+]{0,30}\\.dist-info)/(?:METADATA|RECORD)'"
    cause: An earlier install or removal left {folder} incomplete, and pip stops at it.
    remedy: Delete that folder, and install {package} again with --force-reinstall --no-deps.
  metadata-for-older-pip:
    title: This pip refuses an old package's metadata
    signatures: "Please use pip<24\\.1 if you need to use this version"
    cause: From 24.1, pip ignores a release whose requirements break the standard, as omegaconf 2.0's, which fairseq needs.
    remedy: Install pip 24.0, and run the install again.
    cures: pip<24.1
  environment-of-the-system:
    title: pip will not install into the system's own Python
    signatures: "error: externally-managed-environment"
    cause: The system's package manager owns this Python, and marks it so.
    remedy: Make an environment with `python3 -m venv .venv`, and install there.
  build-lacks-rust:
    title: The source build needs a Rust compiler
    symptom_of: [build-of-a-release-with-wheels]
    signatures: "can't find Rust compiler|Cargo, the Rust package manager, is not installed"
    cause: No wheel fits, most often because the Python is newer than the release, and the package is written in Rust.
    remedy: Use a newer release of the package, or a Python from its time. Or install Rust.
  pip-not-on-path:
    title: The shell does not find {program}
    signatures:
      - "'(?P<program>pip3?)' is not recognized as (?:an internal|the name of)"
      - "(?P<program>\\bpip3?): (?:command )?not found"
      - "command not found: (?P<program>pip3?)\\b"
    cause: Nothing was installed. Python's folder of scripts is not on PATH, or the environment is not activated.
    remedy: Run `python -m pip` instead, or `py -m pip` on Windows, with the Python that will run your code.
  wrong-package-name:
    title: The package is called torch
    signatures:
      - "You tried to install \"pytorch\""
      - "(?:satisfies the requirement|No matching distribution found for|there is no version of|Failed building wheel for) [Pp]y[Tt]orch(?![\\w-]|\\.\\w)"
    cause: On the package index, "pytorch" is a placeholder that only fails.
    remedy: Ask for torch instead.
  build-lacks-torch:
    title: The source build of {package} cannot import torch
    cures: []  # not a new torch: they may well have one, which the build does not see
    lookup: source-build
    signatures:
      - error: "No module named '?torch(?:'|(?![\\w.]))"
        context: "build_meta\\.py|pip-build-env|pip-install-|pip-req-build|setup\\.py|subprocess-exited-with-error|requirements to build wheel|build backend|build dependency|build-isolation|\\[end of output\\]|egg_info"
      # Told in a sentence, without the build's output.
      - error: "No [Mm]odule [Nn]amed '?torch(?:'|(?![\\w.])).{0,200}?(?:[Ww]hen|[Ww]hile|during) .{0,30}?pip3? install (?P<package>flash[-_]attn)(?![\\w-])"
        unless: "\\.py\\b"
    unnamed: {package: a package}
    cause: >-
      No wheel of {package} fits this Python and system, so it is built from source. Its setup.py imports torch, and the
      installer builds it in an isolated environment that has none, or before torch is installed.
    remedy: >-
      Install torch, setuptools and wheel first, and then {package} alone with --no-build-isolation. A release that has
      a wheel for your system needs no build.
  build-lacks-toolkit:
    title: The build finds no CUDA toolkit
    signatures:
      - "CUDA_HOME (?:environment variable is not set|does not exist|is not set)"
      - "No such file or directory: '[^']{0,200}bin/nvcc'"
      - "name 'bare_metal_version' is not defined"
    cause: >-
      An extension is being compiled, which takes nvcc. torch's wheels bring CUDA's libraries, but not its compiler. With
      a CPU build of torch, the toolkit is not looked for at all.
    remedy: >-
      Use a wheel that was built for your torch if there is one. Otherwise install the CUDA toolkit that
      `torch.version.cuda` names, and set CUDA_HOME to its folder. In a container, use a devel image.
  build-with-other-toolkit:
    title: The CUDA toolkit is {toolkit}, and torch was built with {built}
    signatures: "detected CUDA version \\((?P<toolkit>[\\d.]{3,6})\\) mismatches the version that was used to compile PyTorch \\((?P<built>[\\d.]{3,6})\\)"
    cause: torch compiles an extension only with a toolkit of the same major version as its own CUDA.
    remedy: >-
      Install the CUDA {built} toolkit and set CUDA_HOME to it, or a build of torch for CUDA {toolkit}. Build with
      --no-build-isolation, or pip fetches a torch of its own for the build.
  build-toolkit-too-old:
    title: The CUDA toolkit is too old for flash-attn
    signatures: "FlashAttention(?:-\\d)? is only supported on CUDA (?P<needed>[\\d.]{2,5}\\d) and above"
    cause: Its build goes by the nvcc that it finds, which is older than {needed}, and not by torch's CUDA.
    remedy: Install the toolkit that `torch.version.cuda` names and set CUDA_HOME to it, or use a ready-made wheel.
  build-lacks-compiler:
    title: The build finds no C++ compiler that it can use
    fallback: true
    symptom_of: [build-of-a-release-with-wheels]
    signatures:
      - "Microsoft Visual C\\+\\+ 14\\.\\d or greater is required"
      - "unsupported (?:GNU|Microsoft Visual Studio) version"
      - "Cannot find compiler 'cl\\.exe' in PATH"
      - "is greater than the maximum required version by CUDA"
    cause: A compiled extension is built from source, and the compiler is absent, or newer than this CUDA toolkit accepts.
    remedy: >-
      Use a wheel that was built for your torch if there is one. Otherwise install Visual Studio's C++ build tools, or a
      gcc that your CUDA supports, and name it in CC and CXX.
  build-without-openmp:
    title: The source build needs OpenMP, which Apple's compiler lacks
    signatures: "clang(?:\\+\\+)?: error: unsupported option '-fopenmp'"
    cause: The package has no wheel for macOS, so it is compiled. For xformers that gains nothing, as its kernels need CUDA.
    remedy: Leave xformers out on a Mac. For another package, install Homebrew's llvm and libomp, and name them in CC and CXX.
  build-path-too-long:
    title: The source has paths that are too long for Windows
    signatures:
      - error: "Filename too long"
        context: "xformers|flash.attention|cutlass|composable_kernel"
      - "No such file or directory: '[A-Z]:/[^']{0,200}/(?:xformers|flash.attn)_\\w{1,40}/[^']{100,400}'"
    cause: No wheel fits, so the source is unpacked, and its paths pass Windows' limit of 260 characters.
    remedy: >-
      Use a wheel: xformers has them on PyTorch's own index for your CUDA build. To build, turn on long paths in Windows
      and run `git config --global core.longpaths true`.
  old-extension-source:
    title: The extension's source is written for an old torch
    signatures: "THC/THC\\w{0,20}\\.h'?: No such file or directory|\"?AT_CHECK\"?'? (?:was not declared|is undefined)|torch\\.utils\\.ffi is deprecated"
    cause: It uses parts of torch's C++ interface that are gone. THC went in torch 1.11, AT_CHECK in 1.5 and ffi in 1.0.
    remedy: Use a newer release or a fork of that extension, port it to ATen, or build it with the torch of its day.
  extension-source-dispatches-on-type:
    title: The extension's source is written for an older torch
    signatures: "(?:no suitable conversion function from|cannot convert) .{1,10}at::DeprecatedTypeProperties.{1,10}c10::ScalarType"
    cause: It passes a tensor's .type() to AT_DISPATCH, which newer releases of torch no longer accept.
    remedy: Use a newer release of that extension, or write .scalar_type() for .type() in the lines that the compiler names.
  extension-needs-newer-cpp:
    title: The extension is compiled as an older C++ than torch's headers need
    signatures: "(?P<standard>C\\+\\+\\d\\d) or later compatible compiler is required to use|You need (?:at least )?C\\+\\+\\d\\d to compile PyTorch"
    unnamed: {standard: the standard that the message names}
    cause: This torch's headers need {standard}. The extension's setup.py asks for an older one, or the compiler has none newer.
    remedy: Use a newer release of that extension, or raise -std= in its setup.py, or build it with the torch of its day.
  extension-compile-failed:
    title: The compiler failed on an extension
    hint: true
    symptom_of: [any]
    signatures: "Error compiling objects for extension|Error building extension '\\w{1,80}'"
    cause: This line only says that the compiler failed. Its own message stands higher up in the build's output.
    remedy: Paste from the first line with "error" in it. With pip, add -v to see it.
  build-step-failed:
    title: A step of a source build failed
    hint: true
    signatures: "error: subprocess-exited-with-error"
    cause: This line only says that a package's build failed. Its own error is at the end of the output that pip quotes.
    remedy: Paste as far as "[end of output]".
  source-build-failed:
    title: "{package} had no wheel to fit, and its source build failed"
    lookup: source-build
    fallback: true
    symptom_of: [any]
    signatures:
      - "(?:Failed building wheel for|Failed to build(?: installable wheels for some pyproject\\.toml based projects)?|Could not build wheels for|Failed to download and build) [`'(]?(?P<package>xformers|flash[-_]attn)(?![\\w-])"
    cause: >-
      No wheel of {package} fits this torch, Python and system, so the installer compiled it. That takes a CUDA toolkit
      for torch's CUDA, a C++ compiler and much memory. The first error in the build's output tells what it lacked.
    remedy: >-
      Choose versions for which {package} has a wheel, or do without it. To build, use --no-build-isolation, install
      ninja, and set MAX_JOBS=2.
  source-build-failed-elsewhere:
    title: "{package} had no wheel to fit, and its source build failed"
    lookup: source-build
    fallback: true
    symptom_of: [source-build-failed, build-of-a-release-with-wheels, build-lacks-torch, build-lacks-toolkit, build-with-other-toolkit, build-lacks-compiler, build-lacks-rust]
    signatures:
      - "(?:Failed building wheel for |pyproject\\.toml based projects \\(|Could not build wheels for |Failed to (?:download and )?build `)(?P<package>[A-Za-z][\\w.-]{0,60}\\w)"
    cause: No wheel of {package} fits this Python and system, so the installer built it. The build's first error says what it lacked.
    remedy: Choose a release or a Python for which it has a wheel, or install the compiler and headers that its build needs.
  build-of-a-release-with-wheels:
    title: A package was built from source for want of a wheel
    lookup: wheel-elsewhere
    lookup_decides: true
    signatures: "error: (?:subprocess-exited-with-error|metadata-generation-failed)|Failed to (?:download and )?build|Failed building wheel for|Cannot import 'setuptools\\.build_meta'"
    cause: The release has wheels, but none for this Python.
    remedy: Use a Python that it has a wheel for, or a later release.

cases:
  build-for-want-of-a-wheel:
    title: "{package} {version} has no wheel for this Python"
    cause: It has wheels for Python {pythons} alone, so the installer tried to build its source, and that failed.
    remedy: Make the environment with such a Python, or ask for a release of {package} that has a wheel for yours.
  needs-another-python:
    title: "{package}{range} does not allow this Python"
    cause: It needs Python {python}.
    remedy: Make the environment with such a Python.
  goes-by-another-name:
    title: The package is called {name}
    cause: On the package index, {package} is not the name that it is published under.
    remedy: Ask for {name} instead.
  no-such-package:
    title: The package index has no {package}
    cause: No release of that name is there for any Python. It is misspelt, or goes by another name, or was never published.
    remedy: Look in the project's instructions for where it comes from, such as a git repository or another index.
  versions-conflict:
    title: "{package} {version} does not work with {needed} {installed}"
    cause: It needs {needed}{range}.
    remedy: Install a {package} that takes {needed} {installed}, or go to {needed}{range}.
  seen-to-fail:
    title: "{package} {version} does not work with torch {installed}"
    cause: "Its metadata allows this torch, but a small job with it ended in: {failure}"
    remedy: Install a {package} that works with torch {installed}, or another torch.
  meant-for-another:
    title: "{package} {version} is meant for another torch than {installed}"
    cause: It is meant for torch{range}. One small job with it passed all the same, so other parts of it may work too.
    remedy: Install a {package} that takes torch {installed}, or go to torch{range}.
  companion-left-behind:
    title: "{package} was made for another torch"
    cause: >-
      {package} {version} needs torch{range}, and torch {installed} is installed. Its compiled code loads with no other
      torch.
    remedy: Install the {package} that goes with torch {installed}, or go to torch{range}.
  label-on-a-mac:
    title: There is no +{label} build for macOS
    cause: The requirement names a build of {package} for Linux and Windows. Those for macOS have no label, and no CUDA.
    remedy: Ask for {package}=={version}, without +{label}.
  label-not-for-this-system:
    title: There is no +{label} build for this system
    cause: >-
      PyTorch's index was asked, and offers {package} {version} only without a label. That is how it is for macOS, and for
      Linux on Arm.
    remedy: Ask for {package}=={version}, without +{label}.
  label-not-on-this-index:
    title: "{package} {version}+{label} has no wheel for this Python or system"
    cause: >-
      PyTorch's index was asked, and has no such wheel. Most often the Python is too new for that release. There is also
      no such build for macOS, and few for Arm.
    remedy: >-
      Make the environment with a 64-bit Python from the time of that release, or ask for a release that the index
      offers. Check too that the index's address ends in {label}.
  label-and-python:
    title: "{package} {version}+{label} needs PyTorch's own index, and an older Python"
    cause: >-
      A version with +{label} is only on PyTorch's own index. This Python is also too new for {version}: the oldest
      release with a wheel for it is {oldest}.
    remedy: >-
      Use an older Python and add `--extra-index-url https://download.pytorch.org/whl/{label}`, or ask for {oldest} or
      later.
  python-too-new:
    title: This Python is too new for {package}{range}
    cause: That release has no wheel for this Python and system. The oldest that has one is {oldest}.
    remedy: Make the environment with an older Python, or ask for {package} {oldest} or later.
  python-too-old:
    title: This Python or system is too old for {package}{range}
    cause: >-
      The newest release with a wheel for this Python and system, on the index that was asked, is {newest}. Later ones
      need a newer Python or glibc, or are on another index.
    remedy: Make the environment with a newer Python, and check the index's address. Or ask for {package} {newest}.
  intel-mac:
    title: "{package}{range} has no wheel for an Intel Mac"
    cause: torch 2.2.2 was the last with wheels for macOS on x86-64. An Intel Python on Apple's own processor counts as that.
    remedy: On Apple silicon, install an arm64 Python. On an Intel Mac, ask for torch 2.2.2 with "numpy<2".
  no-wheel-for-system:
    title: "{package}{range} has no wheel for this system"
    cause: >-
      On the index that was asked, or in the lock file, it has wheels only for {platforms}. An index for a CUDA build
      has none for macOS, and a manylinux wheel needs a glibc as new as its name says.
    remedy: >-
      Ask for a release that has a wheel for your system. In a project, tie PyTorch's index to the systems that it serves
      with a marker, and lock again.
  no-such-release:
    title: The index has no {package}{range}
    cause: It offers other releases for this Python. That one has no wheel for it, never existed, or was withdrawn.
    remedy: Ask for a release that is on offer. The nearest is {nearest}.
  no-wheel-at-all:
    title: No release of {package} has a wheel for this Python and system
    cause: >-
      The index that was asked has nothing for this Python. It is too new for that index, or it is a 32-bit one, or the
      system has no such build: there is none for Alpine, and no CUDA build for macOS.
    remedy: >-
      Use a 64-bit Python that is a release or two behind the newest. If you named an index for an older CUDA, name a
      newer one; on a Mac, name none.
  build-on-a-mac:
    title: "{package} has no wheel for macOS"
    cause: >-
      {package} is written for NVIDIA's GPUs, and has no wheel for a Mac. The installer tried its source, whose build
      failed.
    remedy: Take {package} off the requirements, and use torch's own scaled_dot_product_attention.

facts:
  fork: "{fork} is a maintained fork of it."
  job-failed: The job was run with torch {torch}, on {places}.
  limit-declared: The metadata of {package} says so.
  limit-implied: The metadata of {package} does not say so, but its code or its makers' documents do.
  demands: "The installer found: {demands}."
  wheels-on-offer: "It has wheels only for: {pythons}."

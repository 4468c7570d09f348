# A module or a package that cannot be found at all.
rules:
  package-absent:
    title: "{package} is not installed for this Python"
    lookup: module
    fallback: true
    signatures:
      - error: "No module named '(?P<module>\\w{1,80})'"
        unless: "No module named 'torch'.{0,600}(?:subprocess-exited-with-error|\\[end of output\\])|(?:build_meta\\.py|pip-build-env).*No module named '?torch"
      - "No module named (?P<module>(?:[a-z]\\w{1,80}))(?![\\w.])"
    unnamed: {package: "{module}"}
    cause: >-
      The code imports {module}, and the Python that ran it does not have it. If it seems installed, that pip belongs to
      another Python.
    remedy: Install it with that same Python, as `python -m pip install {package}`. In a notebook use `%pip`, and restart.
  distribution-absent:
    title: "{package} is not installed for this Python"
    lookup: distribution
    lookup_decides: true
    fallback: true
    signatures:
      - "No package metadata was found for (?P<package>[A-Za-z][\\w.-]{0,60}\\w)"
      - "The '(?P<package>[A-Za-z][\\w.-]{1,60})[^']{0,60}' distribution was not found"
      - "requires the (?P<package>[A-Za-z][\\w.-]{1,40}) (?:library|python package) but it was(?:n't| not) found"
      - "packages that were not found in your environment: (?P<package>\\w{1,60})"
      - "PackageNotFoundError: (?!No package)(?P<package>[A-Za-z][\\w.-]{0,60}\\w)(?: |$)"
      - error: "(?:Import|ModuleNotFound|Runtime)Error: `?(?P<package>[A-Za-z][\\w-]{1,40})`? (?P<prose>is not installed)"
        unless: "pip3? install"
      - "for more information on how to install (?P<package>xformers)"
    cause: The code needs {package}, and the Python that ran it does not have it.
    remedy: Install it with that same Python, as `python -m pip install {package}`. In a notebook use `%pip`, and restart.
  ffmpeg-absent:
    title: The ffmpeg program is not on PATH
    signatures:
      - "No such file or directory: '(?:ffmpeg|ffprobe)'"
      - "(?:ffmpeg|ffprobe)(?:\\.exe)?'? (?:was |is )?not (?:found|installed|recognized)|(?:ffmpeg|ffprobe): (?:command )?not found"
      - "No ffmpeg exe could be found|[Ee]xecutable '(?:ffmpeg|ffprobe)' not found"
      - error: "\\[WinError 2\\]"
        context: "/pydub/|/ffmpeg/_(?:run|probe)\\.py|/whisperx?/audio\\.py|ffmpy"
    cause: The code runs ffmpeg or ffprobe. Those are programs of the system, which no pip package puts on PATH.
    remedy: >-
      Install FFmpeg, and open a new terminal: `winget install Gyan.FFmpeg` on Windows, `sudo apt install ffmpeg` on
      Debian and Ubuntu, `brew install ffmpeg` on a Mac, or `conda install -c conda-forge ffmpeg`.
  program-absent:
    title: The program {program} is not on PATH
    fallback: true
    signatures:
      - error: "No such file or directory: '(?P<program>[a-z][\\w+-]{1,30})'"
        context: "in _execute_child"
      - "(?P<program>espeak) not installed on your system|No (?:espeak) backend found"
      - "Cannot find command '(?P<program>git)'|Bad git executable"
    unnamed: {program: that the message names}
    cause: The code runs {program}, which is a program of the system and no Python package.
    remedy: Install it with the system's package manager, and open a new terminal.
  startup-file-broken:
    title: A .pth file in site-packages fails as Python starts
    signatures:
      - "Error processing line \\d+ of \\S{1,300}\\.pth"
      - error: "UnicodeDecodeError: "
        context: "in addpackage"
    cause: Python runs each .pth file that packages leave. One is damaged, or in another encoding, or outlived its package.
    remedy: Delete that file from site-packages. If the message names none, it is one with other than ASCII characters.
  ninja-absent:
    title: ninja is not on PATH
    signatures: "Ninja is required to load C\\+\\+ extensions"
    cause: torch compiles an extension on first use, and runs ninja to do so.
    remedy: Install ninja, and run the program with its environment activated.
    cures: ninja

cases:
  torch-not-installed:
    title: torch is not installed for this Python
    cause: This environment has no torch to examine. If it seems installed, that pip belongs to another Python.
    remedy: Install it with this Python, or give --python the one that runs your program.
  package-of-another-python:
    title: "{package} is installed for another Python than the one that ran"
    cause: Your versions include {listed}, and the program does not find it.
    remedy: Start the program with the Python whose pip lists it, as `python -m`, or install it for the one that runs.
  module-unknown:
    title: Python does not find the module {module}
    cause: >-
      {asker} imports {module}. No well-known package has it, so it is most likely a part of the project that is not on
      Python's path, or a package that its instructions take from elsewhere.
    remedy: >-
      Run from the project's top folder, or install the project with `pip install -e .` after `git submodule update
      --init`. Do not install {module} from the package index unchecked: that name may be a stranger's.
  module-dropped:
    title: "{module} is not there"
    cause: The code imports {module}, which only {package}{range} has.
    remedy: Upgrade the code that imports it, or install that {package}. If it fails in a build, add --no-build-isolation.
  package-not-on-index:
    title: "{package} is not installed for this Python"
    cause: The code imports {module}. Its makers publish it at {repository}, and the index's package of that name is another.
    remedy: Install it from there.
  extension-absent:
    title: "{package} is not installed for this Python"
    cause: The code needs {package}, a compiled extension that is built for one torch, and this Python does not have it.
    remedy: >-
      Install a wheel for your torch, CUDA, Python and system from {repository}, or build that source with
      --no-build-isolation. On the package index, the name may belong to an unrelated project.
  module-not-built:
    title: This Python lacks {path}, a part of the standard library
    cause: >-
      {path} is only for other systems, or this Python was built without the system library that it needs, or its
      distribution ships it as a package apart.
    remedy: Install the system's package for it (python3-tk, liblzma-dev and so on) and rebuild Python, or use uv's or conda's.
  python-too-old-for-name:
    title: This Python is too old for {asker}
    cause: "{asker} asks for {path}, which came with Python {release}."
    remedy: Make the environment with Python {release} or later, or use an older version of {asker}.
  python-removed-name:
    title: This Python is too new for {asker}
    cause: "{asker} asks for {path}, which the standard library dropped after Python {release}."
    remedy: Upgrade {asker}, or make the environment with Python {release}.

facts:
  asked-the-python: This Python was asked, and finds no module named torch.

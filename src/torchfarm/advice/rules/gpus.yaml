# The GPU, its driver, and the build of torch.
rules:
  gpu-not-in-build:
    title: This build of torch has no kernels for the GPU
    lookup: kernels
    symptom_of: [no-kernel-image]
    signatures:
      - "with CUDA capability sm_\\d+ is not compatible with"
      - "PyTorch no longer supports this GPU because it is too old"
      - "Minimum and Maximum cuda capability supported by this version of PyTorch"
      - "The following list shows the CCs this version of PyTorch was built for"
      - error: "no kernel image is available|cudaErrorNoKernelImageForDevice"
        unless: "flash_(?:fwd|bwd)_launch_template"
    cause: A build of torch holds machine code for a list of GPU generations, and this GPU is not among them.
    remedy: For a new GPU, use a newer torch. For an old one, use a build for an older CUDA, or an older torch.
  flash-attn-lacks-gpu:
    title: This flash-attn does not know so new a GPU
    lookup: flash-attn
    lookup_decides: true
    signatures: "FlashAttention only supports Ampere GPUs or newer"
    cause: >-
      Your GPU is new enough. This flash-attn, or the copy inside another package, goes by a list of generations that
      ends before it. Where a machine has an older GPU too, the code may be running on that one.
    remedy: Install a newer flash-attn that was built for your GPU and torch, or use torch's own attention.
  compiler-lacks-gpu:
    title: The CUDA compiler does not know this GPU
    lookup: compiler
    fallback: true
    signatures:
      - "Unsupported gpu architecture '(?P<gpu>(?:compute|sm)_\\d{2,3}[af]?)'"
      - "Value '(?P<gpu>sm_\\d{2,3}[af]?)' is not defined for option 'gpu-name'"
      - "Unknown CUDA arch \\((?P<gpu>[\\d.]{3,5})[^)]{0,10}\\) or GPU not supported"
      - "invalid value for --gpu-architecture"
      - "'(?P<gpu>sm_\\d{2,3}[af]?)' is not a recognized processor"
    unnamed: {gpu: this GPU}
    cause: >-
      Code is being compiled for {gpu}, by a CUDA toolkit, torch or triton that does not know that architecture. Most
      often it is older than the GPU; CUDA 13 has also dropped those before sm_75.
    remedy: >-
      Use a torch, and a toolkit, for a CUDA that knows the GPU: 11.1 for an RTX 30, 11.8 for an RTX 40 or an H100, and
      12.8 for an RTX 50 or a B200. To build for other GPUs only, name them in TORCH_CUDA_ARCH_LIST.
  driver-too-old:
    title: The NVIDIA driver is too old for this build of torch
    lookup: driver
    signatures:
      - "NVIDIA driver on your system is too old"
      - "CUDA driver version is insufficient for CUDA runtime version"
    cause: This build was made for a newer CUDA than the driver supports. The CUDA toolkit on the machine plays no part.
    remedy: Update the NVIDIA driver, or install a build of torch for a CUDA that the driver supports, as nvidia-smi shows.
  container-needs-newer-driver:
    title: The NVIDIA driver is too old for this container's image
    lookup: container
    signatures: "unsatisfied condition: cuda>=(?P<cuda>\\d+\\.\\d+)"
    unnamed: {driver: a newer one}
    cause: The image demands a driver for CUDA {cuda}, so the container never starts, and no package in it plays a part.
    remedy: Update the host's driver to {driver}, or use an image for the CUDA version that nvidia-smi shows, or an older one.
  driver-too-old-for-ptx:
    title: The NVIDIA driver is too old for code that it has to compile
    signatures: "provided PTX was compiled with an unsupported toolchain|cudaErrorUnsupportedPtxVersion"
    cause: >-
      The package has no machine code for this GPU, only PTX, which the driver must compile. It comes from a newer CUDA
      than the driver's.
    remedy: Update the NVIDIA driver, or use a build of that package for the CUDA version that nvidia-smi shows.
  driver-mismatch:
    title: The NVIDIA driver's library and its kernel module differ
    signatures:
      - "forward compatibility was attempted on non supported HW"
      - "system has unsupported display driver / cuda driver combination"
      - "[Dd]river/library version mismatch"
    cause: >-
      The libcuda that was loaded is not the running driver's. The driver was updated without a restart, or a container
      for a newer CUDA than the host's driver brings its own in /usr/local/cuda/compat.
    remedy: >-
      Restart the machine. In a container, update the host's driver, or take the compat folder off the library path, or
      use an image for an older CUDA.
  driver-absent:
    title: No NVIDIA driver is reachable
    signatures:
      - "Found no NVIDIA driver on your system"
      - error: "libcuda\\.so(?:\\.1)?: cannot open shared object file"
        unless: "dlerror: "
      - "couldn't communicate with the NVIDIA driver"
      - "could not select device driver .{0,12} with capabilities: \\[\\[gpu"
    cause: >-
      The code asks for CUDA, and the machine has no NVIDIA GPU or no working driver, or the container or notebook was
      started without its GPU.
    remedy: >-
      Get nvidia-smi to work where the program runs: install the driver, or start the container with --gpus all and
      NVIDIA's container toolkit. Without an NVIDIA GPU, run on the CPU, or use the ROCm build of torch for AMD's.
  driver-does-not-start:
    title: The NVIDIA driver fails to start CUDA
    fallback: true
    symptom_of: [driver-too-old, driver-mismatch]
    signatures:
      - "CUDA unknown error - this may be due to an incorrectly set up environment"
      - "CUDA driver initialization failed"
      - "Unexpected error from cudaGetDeviceCount\\(\\)"
      - "[Ff]ailed to initialize CUDA: (?:unknown error|initialization error|system not yet initialized)"
      - "cuInit:? (?:failed:? )?CUDA_ERROR_UNKNOWN"
    cause: >-
      The program is built for CUDA, and the driver refuses its first call. That is the machine's state and not a package's
      version: it follows a suspend or a driver's update, or a container whose runtime does not fit the driver.
    remedy: >-
      Restart the machine, or reload nvidia_uvm. For error 802, start nvidia-fabricmanager at the driver's version. In
      a container or WSL, update the container toolkit and the host's driver.
  container-lacks-driver:
    title: NVIDIA's container toolkit does not reach the host's driver
    fallback: true
    symptom_of: [container-needs-newer-driver, driver-mismatch]
    signatures: "nvidia-container-cli: initialization error"
    cause: >-
      The container never started, so its image plays no part. The host has no driver loaded, or Docker runs where it
      cannot see the driver's libraries, as Docker Desktop for Linux and Docker from snap do.
    remedy: >-
      Get nvidia-smi to work on the host. Then check with `docker context ls` that you use the system's own Docker
      Engine, run `nvidia-ctk runtime configure --runtime=docker`, and restart Docker.
  cuda-call-refused:
    title: The system refused a call that CUDA made
    signatures: "OS call failed or operation not supported on this OS|CUDA_ERROR_OPERATING_SYSTEM|cudaErrorOperatingSystem"
    cause: >-
      This is CUDA's error 304, and no matter of a package's version. As CUDA starts, it most often comes from a
      sandbox, such as a container's seccomp profile. Later on, it comes from a limit on pinned or shared memory.
    remedy: >-
      Run once outside the container or the service. If that works, update Docker and NVIDIA's container toolkit;
      `--security-opt seccomp=unconfined` shows whether the profile is at fault, but takes its protection away. For
      memory, raise `ulimit -l` or turn pin_memory off.
  attention-kernel-for-another-gpu:
    title: The attention kernel was not compiled for this GPU, and its results are wrong
    signatures: "FATAL: (?:this function|kernel \\S{1,120}) is for sm\\d{2,3}(?:-sm\\d{2,3})?, but was built for sm\\d{2,4}"
    cause: >-
      The memory-efficient attention of xformers or torch chose a kernel for this GPU's generation, which that build has
      no code for. The kernel prints this and computes nothing, and the program goes on.
    remedy: >-
      Discard those results. Install a torch, and an xformers if you have it, that were built for this GPU, or do without
      xformers. `torchfarm recommend --gpu NAME` names them.
  cpu-build:
    title: This torch is a build without CUDA
    lookup: cpu-build
    signatures:
      - "Torch not compiled with CUDA enabled"
      - "module 'torch\\._C' has no attribute '_cuda_\\w+'"
      - "PyTorch is not linked with support for cuda devices"
      - "Cannot (?:initialize CUDA|access accelerator device) without ATen_cuda library"
      - "Could not run 'aten::empty(?:_strided|\\.memory_format)' with arguments from the 'CUDA' backend"
    cause: >-
      The code asks for CUDA, and the installed torch is a CPU build. On Windows the default index has no other, so any
      install or update that brings torch from there replaces a CUDA build.
    remedy: >-
      With an NVIDIA GPU, uninstall torch and install a CUDA build from PyTorch's own index. Without one, have the code
      use "cpu", or "mps" on a Mac.
  gpu-not-seen:
    title: torch sees no GPU
    fallback: true
    lookup: cpu-build
    symptom_of: [driver-too-old, driver-mismatch, driver-absent, driver-does-not-start, cpu-build]
    signatures:
      - "No (?:CUDA|HIP) GPUs are available"
      - "Torch is not able to use GPU"
      - "torch\\.cuda\\.is_available\\(\\) should be True but is False"
      - "no CUDA-capable device is detected"
    cause: >-
      torch.cuda.is_available() is false. The text does not show why: the GPU is hidden from this process, or its driver
      is absent or too old, or the build of torch is not for this maker's GPU.
    remedy: >-
      Check that nvidia-smi works there, and that CUDA_VISIBLE_DEVICES is unset or names a GPU that exists.
      `torchfarm diagnose --python EXE` checks the build against the GPU and the driver.
  cuda-call-failed:
    title: A call to cuBLAS or cuDNN failed
    hint: true
    symptom_of: [no-kernel-image, gpu-not-in-build, cuda-library-shadowed, cuda-library-absent]
    signatures:
      - "CU(?:BLAS|DNN|SOLVER|FFT)_(?:STATUS_)?(?:NOT_SUPPORTED|EXECUTION_FAILED|ARCH_MISMATCH|NOT_INITIALIZED|INTERNAL_ERROR|INVALID_VALUE|MAPPING_ERROR|SUBLIBRARY_\\w{1,30})"
      - "was unable to find an engine to execute this computation|Unable to find a valid cuDNN algorithm"
      - "CUDA error: (?:invalid device function|named symbol not found)"
    cause: >-
      This comes from a build of torch that is older than the GPU, from another copy of that library on the library path,
      from a full GPU, or from an earlier fault such as an index out of range.
    remedy: To tell which, run with LD_LIBRARY_PATH unset and CUDA_LAUNCH_BLOCKING=1, or once on the CPU.
  cuda-unavailable:
    title: torch.cuda.is_available() is false
    hint: true
    symptom_of: [driver-too-old, driver-mismatch, driver-absent, driver-does-not-start, cpu-build]
    signatures:
      - "torch\\.cuda\\.is_available\\(\\)\\)?`? ?(?:always )?(?:returns?|is|gives|=+|->|:)? ?`?[Ff]alse"
      - error: "Is CUDA available ?: False"
        context: "GPU 0: |Nvidia driver version ?: \\d"
    cause: torch is a CPU build, or the driver is absent or too old for it, or the GPU is hidden from this process.
    remedy: The output of `python -m torch.utils.collect_env` most often tells which.
  feature-needs-newer-gpu:
    title: The GPU is of too old a generation for a kernel that was asked for
    fallback: true
    signatures:
      - "Min(?:imum)? capability: \\d+\\. Current capability: \\d+"
      - "is only supported on (?:CUDA )?devices with compute capability >= ?\\d"
      - "Unsupported CUDA architecture: sm[5-7]\\d"
      - "FlashInfer requires (?:GPUs with )?sm\\d+"
    cause: That kernel or number format needs a later compute capability than this GPU has. No version of torch adds it.
    remedy: Choose another dtype, quantization or attention backend, such as float16 with torch's own attention.
  nccl-failed:
    title: A call to NCCL failed
    hint: true
    symptom_of: [no-kernel-image, gpu-not-in-build, driver-too-old]
    signatures: "NCCL [Ee]rror"
    cause: NCCL reports a fault of the network, of shared memory or of CUDA, or an NCCL that is older than the GPU.
    remedy: NCCL_DEBUG=INFO prints which. In a container, try --ipc=host.
  out-of-memory:
    title: The GPU is out of memory
    hint: true
    signatures: "(?:CUDA|HIP|MPS backend) (?:error: )?out of memory"
    cause: The work needs more of the GPU's memory than is free. That is not a matter of versions.
    remedy: Look for other processes on the GPU, or make the batch or the model smaller.
  triton-helper-build:
    title: triton cannot compile its helper module
    fallback: true
    signatures:
      - "libcuda\\.so cannot found|cannot find -lcuda"
      - error: "Command '\\[.{0,400}?/(?:main|cuda_utils|__triton_launcher)\\.c'.{0,1500}?returned non-zero exit status"
        context: "triton"
    cause: >-
      On first use, triton compiles a small C module against Python's headers and the driver's libcuda. The compiler
      failed, most often for want of one of them; its own message is above the traceback.
    remedy: >-
      Install Python's headers (python3-dev; for an embedded Python on Windows, its include and libs folders). If
      libcuda is not found, run ldconfig, or name its folder in TRITON_LIBCUDA_PATH and LIBRARY_PATH.
  triton-newer-than-driver:
    title: triton's compiler is newer than the NVIDIA driver
    signatures: "Triton Error \\[CUDA\\]: device kernel image is invalid"
    cause: triton brings its own ptxas, whatever torch's CUDA is, and this driver cannot load what that one makes.
    remedy: Update the driver, or set TRITON_PTXAS_PATH to the ptxas of a CUDA that the driver supports.
  triton-shared-memory:
    title: A triton kernel needs more shared memory than this GPU has
    signatures: "out of resource: shared memory, Required: \\d+, Hardware limit: \\d+"
    cause: The kernel's block sizes were chosen for a GPU with more, such as an A100 or an H100.
    remedy: Upgrade the library whose kernel it is, lower its block sizes or num_stages, or turn that kernel off.
  triton-gpu-too-old:
    title: This triton cannot compile a kernel for so old a GPU
    signatures:
      - "mma -> mma layout conversion is only supported on Ampere"
      - "requires \\.target sm_(?:70|75) or higher"
    cause: The kernel needs instructions of a later generation. triton's own minimum has risen to compute capability 8.0.
    remedy: Turn off torch.compile or the library's triton kernels on this GPU, or use an older torch with its own triton.
  amd-gpu-not-in-build:
    title: This ROCm build has no kernels for the GPU
    signatures:
      - "HIP error: (?:invalid device function|no kernel image)"
      - "hipErrorNoBinaryForGpu"
      - "rocBLAS error: Cannot read .{0,300}TensileLibrary"
    cause: A ROCm build of torch has code for a list of gfx architectures, and this GPU, or an integrated one, is not on it.
    remedy: >-
      Use a build for a ROCm that supports the card, or set HSA_OVERRIDE_GFX_VERSION to the nearest architecture (10.3.0
      for an RX 6000, 11.0.0 for an RX 7000). Hide an integrated GPU with HIP_VISIBLE_DEVICES.
  bfloat16-gpu-too-old:
    title: This GPU has no bfloat16
    fallback: true
    signatures:
      - "Bfloat16 is only supported on GPUs with compute capability of at least 8"
      - "Current CUDA Device does not support bfloat16"
      - "Feature '[\\w.]{0,20}bf16[\\w. ]{0,40}' requires \\.target sm_80"
      - "Your setup doesn't support bf16/gpu"
    cause: bfloat16 needs compute capability 8.0 (A100, RTX 30 and later). A T4, a V100 or an RTX 20 is older.
    remedy: Use float16 or float32. If your GPU is newer, check that torch sees it.
  nccl-absent:
    title: This build of torch has no NCCL
    signatures: "Distributed package doesn't have NCCL built.in"
    cause: NCCL is only in the CUDA builds for Linux, and not in those for Windows, macOS or the CPU.
    remedy: Use backend="gloo" in init_process_group, or run without torch.distributed, or use Linux or WSL.
  libuv-absent:
    title: This build of torch has no libuv
    signatures: "use_libuv was requested but PyTorch was buil[dt] without libuv support"
    cause: From 2.4, torch.distributed uses libuv by default, and the builds for Windows were made without it.
    remedy: Set USE_LIBUV=0, or add ?use_libuv=False to init_method.
  mps-lacks-operator:
    title: torch's backend for Apple's GPU lacks an operator or a dtype
    signatures:
      - "The operator '[\\w:.]{1,80}' is not current(?:ly)? implemented for the MPS device"
      - "MPS framework doesn't support float64"
      - "BFloat16 is not supported on MPS"
      - "Trying to convert Float8_\\w{1,10} to the MPS backend"
      - "unsupported autocast device_type 'mps'"
    cause: The MPS backend covers a part of torch, which grows with each release. It has no float64 and no float8.
    remedy: >-
      For an operator, upgrade torch, or set PYTORCH_ENABLE_MPS_FALLBACK=1 to run it on the CPU. For a dtype, use
      float32 or float16.

cases:
  kernels-elsewhere:
    title: This build of torch has no kernels for the {gpu}
    cause: A build of torch holds machine code for a list of GPU generations, and this one has none that {architecture} runs.
    remedy: Install a build that serves it, or build torch from source with TORCH_CUDA_ARCH_LIST={capability}.
  kernels-of-unknown-gpu:
    title: This build of torch has no kernels for the GPU
    cause: A build of torch holds machine code for a list of GPU generations, and this GPU is not among them.
    remedy: >-
      Name the GPU with --gpu to get a command. An RTX 50 needs at least torch {first_torch} for CUDA {first_cuda}. The
      last build that serves a GTX 10 is torch {last_torch} for CUDA {last_cuda}.
  torch-compiler-lacks-gpu:
    title: This torch's CUDA compiler does not know the {gpu}
    cause: torch compiles some kernels as it runs, and its CUDA {their_cuda} is from before {architecture}.
    remedy: Install a build of torch for a later CUDA.
  kernels-not-for-both:
    title: This build of torch has no kernels for the {gpu}
    cause: This build has no machine code that {architecture} runs, and no known build serves it with your {other_gpu}.
    remedy: Hide the {gpu} with CUDA_VISIBLE_DEVICES, or give it an environment of its own.
  not-for-this-jetson:
    title: This build cannot use a Jetson's GPU
    cause: On a Jetson, torch and its extensions must be built for its JetPack. Nothing is known of those builds.
    remedy: >-
      Take torch and its family from NVIDIA, for your JetPack:
      https://forums.developer.nvidia.com/t/pytorch-for-jetson/72048.
  kernels-of-extension:
    title: "{extension} has no kernels for this GPU"
    cause: >-
      torch gave no warning about the GPU, and the error comes from {extension}, which was compiled for other GPU
      generations.
    remedy: >-
      Install a build of {extension} that covers your GPU, or rebuild it on this machine with TORCH_CUDA_ARCH_LIST set to
      the GPU's compute capability, or do without it.
  kernels-of-some-extension:
    title: A compiled extension has no kernels for the {gpu}
    cause: >-
      Your build of torch does have code for {architecture}, so it is an extension that lacks it. The error can surface
      some calls after the one at fault.
    remedy: >-
      Run with CUDA_LAUNCH_BLOCKING=1 to see which. Rebuild it with TORCH_CUDA_ARCH_LIST={capability}, or do without it.
  cpu-build-no-gpu:
    title: The code asks for CUDA on a machine that shows no GPU
    cause: The installed torch is a CPU build, and no NVIDIA GPU was found.
    remedy: Have the code use "cpu". If there is such a GPU, install its driver, and a CUDA build from PyTorch's own index.
  cpu-build-replace:
    title: This torch is a build without CUDA
    cause: >-
      The installed torch is a CPU build, which cannot use a GPU. On Windows the default index has no other, so any
      install or update that brings torch from there replaces a CUDA build.
    remedy: >-
      With an NVIDIA GPU, install a CUDA build from PyTorch's own index. Without one, have the code use "cpu".
  cuda-on-a-mac:
    title: The code asks for CUDA on a Mac
    cause: No build of torch for macOS has CUDA.
    remedy: Have the code use the device "mps" or "cpu" where it says "cuda". No other torch will help.
  cuda-without-nvidia:
    title: The code asks for CUDA without an NVIDIA GPU
    cause: CUDA needs an NVIDIA GPU, and the GPU here is {gpu}.
    remedy: >-
      For AMD's, install a ROCm build of torch, and for Intel's an XPU build, from PyTorch's own index. Otherwise have
      the code use "cpu".

facts:
  builds-for-gpu: "Builds for {system} that serve {architecture}: {serving}."
  builds-for-driver: "Builds for {system} that run with it: {running}."
  their-build: You have torch {torch}, built for CUDA {their_cuda}.
  driver-supports: The driver supports CUDA {driver_cuda}.
  driver-needed: That needs driver {needed_driver} or later.

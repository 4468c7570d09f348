# What owners of real GPUs reported, and the test that replays it. `error` is their words; without it, they said that
# it works. `assumed` is what the report leaves open, or what differs from it. The reading of each is model-labelled.
reports:
  - source: https://github.com/jina-ai/clip-as-service/issues/797
    gpu: sm_75
    versions: {torch: 1.12.1}
    test: mask-dtype-mismatch::test_repro
    error: "expected scalar type Float but found Half"
    assumed: "the GPU; torch, from a line number"
  - source: https://github.com/AUTOMATIC1111/stable-diffusion-webui/issues/702
    gpu: A100-SXM4-40GB
    versions: {torch: 1.12.1}
    test: no-kernel-image::test_repro
    error: "no kernel image is available"
    assumed: "torch, from a line number; the error, from torch's warning"
  - source: https://github.com/HazyResearch/hyena-dna/issues/76
    gpu: NVIDIA H100 80GB HBM3
    versions: {torch: 1.13.0}
    test: no-kernel-image::test_repro
    error: "no kernel image is available"
    assumed: "the operation"
  - source: https://github.com/NVlabs/ODISE/issues/26
    gpu: V100
    versions: {torch: 1.13.1}
    test: checkpoint-loses-autocast::test_repro
    error: "expected scalar type Half but found Float"
    assumed: "torch, from a line number"
  - source: https://github.com/facebookresearch/xformers/issues/799
    gpu: sm_86
    versions: {torch: 1.13.1, xformers: 0.0.16}
    test: owners-reports::test_repro_xformers_backward_with_heads_of_80
    error: "Sm86 does not have enough shared-memory"
    assumed: "torch"
  - source: https://github.com/RosettaCommons/RoseTTAFold/issues/156
    gpu: sm_89
    versions: {torch: 1.13.1}
    test: owners-reports::test_repro_integer_product
    assumed: "the operation"
  - source: https://github.com/pytorch/pytorch/issues/97514
    gpu: V100
    versions: {torch: 2.0.1}
    test: owners-reports::test_repro_efficient_kernel_with_a_mask
    error: "No available kernel"
    assumed: "the patch release, and that one head does as 48 do"
  - source: https://github.com/pytorch/pytorch/issues/97514
    gpu: V100
    versions: {torch: 2.0.1}
    test: owners-reports::test_repro_efficient_kernel_without_a_mask
    assumed: "the patch release, and that one head does as 48 do"
  - source: https://github.com/lucidrains/x-transformers/issues/143
    gpu: Tesla V100-SXM2-32GB
    versions: {torch: 2.0.1}
    test: owners-reports::test_repro_flash_kernel
    error: "No available kernel"
    assumed: "the operation; theirs is the cu118 build"
  - source: https://github.com/pytorch/pytorch/issues/101932
    gpu: sm_86
    versions: {torch: 2.0.1}
    test: owners-reports::test_repro_bfloat16_triangle
    error: "not implemented for 'BFloat16'"
    assumed: "the GPU"
  - source: https://github.com/karpathy/nanoGPT/pull/277
    gpu: V100
    versions: {torch: 2.0.1}
    test: owners-reports::test_repro_bfloat16_autocast
    error: "Current CUDA Device does not support bfloat16"
    assumed: "torch, from a line number"
  - source: https://github.com/facebookresearch/xformers/issues/845
    gpu: RTX 3090 Ti
    versions: {torch: 2.0.1, xformers: 0.0.21}
    test: owners-reports::test_repro_xformers_batch_of_65536
    error: "invalid configuration argument"
    assumed: "torch"
  - source: https://github.com/huggingface/transformers/issues/28731
    gpu: T4
    versions: {torch: 2.1.1}
    test: sdpa-bfloat16-gpu-too-old::test_repro
    error: "cutlassF: no kernel found to launch"
  - source: https://github.com/huggingface/transformers/issues/28731
    gpu: T4
    versions: {torch: 2.1.1}
    test: health::test_probe_sdpa_computes
  - source: https://github.com/QwenLM/Qwen3/issues/710
    gpu: RTX 2080 Ti
    versions: {torch: 2.1.2}
    test: sdpa-bfloat16-gpu-too-old::test_repro
    error: "cutlassF: no kernel found to launch"
    assumed: "the operation"
  - source: https://github.com/pytorch/pytorch/issues/136979
    gpu: Quadro RTX 8000
    versions: {torch: 2.1.2}
    test: owners-reports::test_repro_sdpa_backward_with_heads_of_128
    error: "Expected is_sm80 || is_sm90"
    assumed: "the operation; theirs is the cu118 build"
  - source: https://github.com/mistralai/mistral-finetune/issues/79
    gpu: sm_61
    versions: {torch: 2.2.0, xformers: 0.0.24}
    test: no-operator-gpu-too-old::test_repro
    error: "your GPU has capability (6, 1) (too old)"
    assumed: "the dtype"
  - source: https://github.com/softmax1/Flash-Attention-Softmax-N/issues/39
    gpu: A100
    versions: {torch: 2.2.0}
    test: owners-reports::test_repro_flash_kernel_with_a_mask
    error: "No available kernel"
    assumed: "the kernels allowed"
  - source: https://github.com/pytorch/pytorch/issues/124996
    gpu: Tesla V100-SXM2-32GB
    versions: {torch: 2.2.2}
    test: owners-reports::test_repro_bfloat16_product
  - source: https://github.com/unslothai/unsloth/issues/434
    gpu: RTX 2060
    versions: {torch: 2.3.0}
    test: owners-reports::test_repro_bfloat16_in_triton
    error: "requires .target sm_80 or higher"
    assumed: "torch, from a line number; the kernel"
  - source: https://github.com/mir-aidj/all-in-one/issues/35
    gpu: NVIDIA GeForce RTX 5090
    versions: {torch: 2.5.0}
    test: no-kernel-image::test_repro
    error: "no kernel image is available"
    assumed: "theirs is the cu121 build"
  - source: https://github.com/pytorch/pytorch/issues/142228
    gpu: NVIDIA GeForce RTX 4080
    versions: {torch: 2.5.1}
    test: owners-reports::test_repro_sdpa_batch_of_100000
    error: "invalid configuration argument"
  - source: https://github.com/pytorch/pytorch/issues/144018
    gpu: NVIDIA RTX 6000 Ada Generation
    versions: {torch: 2.5.1}
    test: mask-dtype-mismatch::test_repro
    error: "invalid dtype for bias - should match query's dtype"
    assumed: "the operation"
  - source: https://github.com/cornball-ai/diffuseR/pull/34
    gpu: sm_89
    versions: {torch: 2.5.1}
    test: owners-reports::test_repro_sdpa_bfloat16_with_a_float32_mask
    error: "invalid dtype for bias - should match query's dtype"
    assumed: "the GPU and torch: theirs is R's"
  - source: https://github.com/jxlarrea/wyoming-voice-match/pull/4
    gpu: GTX 1070
    versions: {torch: 2.5.1}
    test: health::test_probe_convolution_trains
    assumed: "the operation; theirs is the cu121 build"
  - source: https://github.com/facebookresearch/xformers/issues/1150
    gpu: sm_75
    versions: {torch: 2.5.1, xformers: 0.0.28.post3}
    test: no-operator-gpu-too-old::test_repro
    error: "bf16 is only supported on A100+ GPUs"
    assumed: "both versions: theirs is a development build"
  - source: https://github.com/apple/ml-cross-entropy/issues/41
    gpu: NVIDIA GeForce GTX 1070
    versions: {torch: 2.6.0}
    test: compile-gpu-too-old::test_repro
    error: "too old to be supported by the triton GPU compiler"
    assumed: "torch"
  - source: https://github.com/pytorch/pytorch/issues/148476
    gpu: NVIDIA GeForce RTX 4070
    versions: {torch: 2.6.0}
    test: owners-reports::test_repro_sdpa_gradient[mask]
    error: "an illegal memory access"
  - source: https://github.com/pytorch/pytorch/issues/148476
    gpu: NVIDIA GeForce RTX 4070
    versions: {torch: 2.6.0}
    test: owners-reports::test_repro_sdpa_gradient[all]
  - source: https://github.com/NVIDIA-Digital-Bio/Proteina-Complexa/pull/59
    gpu: B200
    versions: {torch: 2.7.0}
    test: no-kernel-image::test_repro
    error: "no kernel image is available"
  - source: https://github.com/facebookresearch/xformers/issues/1263
    gpu: sm_89
    versions: {torch: 2.7.0, xformers: 0.0.30}
    test: mask-alignment::test_repro_in_xformers
    error: "attn_bias.stride(-2) % 8 != 0"
    assumed: "both versions"
  - source: https://github.com/jhj0517/Whisper-WebUI/issues/653
    gpu: GTX 1080 Ti
    versions: {torch: 2.8.0, triton: 3.4.0}
    test: no-kernel-image::test_repro
    error: "no kernel image is available"
  - source: https://github.com/facebookresearch/xformers/issues/1323
    gpu: sm_120
    versions: {torch: 2.8.0, xformers: 0.0.32.post2}
    test: xformers-flash-attention-exits::test_repro
    error: "flash_fwd_launch_template.h:188): invalid argument"
    assumed: "theirs is the cu129 build, on Windows"
  - source: https://github.com/facebookresearch/xformers/issues/1329
    gpu: RTX 4070
    versions: {torch: 2.8.0, xformers: 0.0.32.post2}
    test: health::test_probe_xformers_computes
    assumed: "xformers; theirs is the cu129 build"
  - source: https://github.com/huggingface/transformers/issues/47999
    gpu: RTX 5090
    versions: {torch: 2.8.0, triton: 3.4.0}
    test: owners-reports::test_repro_grouped_product
    error: "only supported on CUDA devices with compute capability = 9.0"
  - source: https://github.com/huggingface/transformers/pull/48027
    gpu: RTX 5090
    versions: {torch: 2.8.0, triton: 3.4.0}
    test: owners-reports::test_repro_bfloat16_product
  - source: https://github.com/OliBomby/Mapperatorinator/issues/64
    gpu: sm_120
    versions: {torch: 2.8.0, triton: 3.4.0}
    test: health::test_probe_sdpa_computes
    assumed: "the operation"
  - source: https://github.com/triton-lang/triton/issues/6087
    gpu: RTX 5080
    versions: {torch: 2.8.0, triton: 3.2.0}
    test: triton-gpu-too-new::test_repro
    error: "computeCapability not supported"
    assumed: "torch"
  - source: https://github.com/facebookresearch/xformers/issues/1356
    gpu: RTX 5070
    versions: {torch: 2.9.0, xformers: 0.0.33.post1}
    test: no-operator-gpu-too-new::test_repro
    error: "your GPU has capability (12, 0) (too new)"
    assumed: "both versions"
  - source: https://github.com/sgl-project/sglang/issues/7467
    gpu: T4
    versions: {torch: 2.7.1, triton: 3.3.1}
    test: triton-dot-gpu-too-old::test_repro
    error: "Unsupported conversion from f16 to f16"
    assumed: "the kernel"
  - source: https://github.com/dvmazur/mixtral-offloading/issues/25
    gpu: V100
    versions: {torch: 2.2.0, triton: 2.2.0}
    test: owners-reports::test_repro_triton_product_with_packed_weights
    error: "IndexError"
    assumed: "the patch release, and which of their kernels failed"
  - source: https://github.com/unslothai/unsloth/issues/1336
    gpu: Tesla V100-SXM2-32GB
    versions: {torch: 2.5.1, triton: 3.1.0}
    test: triton-reduces-product-gpu-too-old::test_repro
    error: "ReduceOpToLLVM.cpp"
    assumed: "the kernel; the versions are those of later comments, and the first had torch 2.4.1"
  - source: https://github.com/facebookresearch/xformers/issues/1240
    gpu: Tesla V100-SXM2-32GB
    versions: {torch: 2.5.1, xformers: 0.0.28.post3}
    test: xformers-triton-gpu-too-old::test_repro
    error: "Triton is needed for forward pass but it is not available"
    assumed: "the operator"
  - source: https://github.com/rhasspy/piper/issues/295
    gpu: RTX 4090
    versions: {torch: 1.13.1}
    test: owners-reports::test_repro_short_time_fourier_transform
    error: "CUFFT_INTERNAL_ERROR"
    assumed: "torch, the newest that their requirements allow"

# These were written down before they were replayed, and nothing was changed to make one agree. Move one to the list
# above before you mend the simulator by it. Only excerpts of their threads were read.
held_out:
  - source: https://github.com/huggingface/diffusers/issues/2296
    gpu: T4
    versions: {torch: 1.13.1, xformers: 0.0.16}
    test: owners-reports::test_repro_xformers_flash_with_heads_of_160
    error: "max(query.shape[-1] != value.shape[-1]) > 128"
    assumed: "xformers, from the date"
  - source: https://github.com/facebookresearch/xformers/issues/678
    gpu: NVIDIA GeForce RTX 3090
    versions: {torch: 1.13.1, xformers: 0.0.16}
    test: health::test_probe_xformers_computes
    assumed: "the shapes and the dtype; that it ran, from their finding it no faster"
  - source: https://github.com/pytorch/pytorch/issues/104766
    gpu: H100
    versions: {torch: 2.0.1}
    test: owners-reports::test_repro_sdpa_backward_in_float32
    error: "llegal instruction"
    assumed: "the shapes; theirs is the cu118 build"
  - source: https://github.com/pytorch/pytorch/issues/114463
    gpu: V100
    versions: {torch: 2.1.0}
    test: owners-reports::test_repro_wide_convolution_backward
    assumed: "the patch release, and that a batch of 1 does as 191 do"
  - source: https://github.com/triton-lang/triton/issues/4037
    gpu: V100
    versions: {torch: 2.3.1, triton: 2.3.1}
    test: workloads::test_probe_triton_matmul[float16]
    error: "differs from the float64 reference"
    assumed: "the sizes; the error is ours, since theirs is a product of zeros"
  - source: https://github.com/karpathy/autoresearch/pull/321
    gpu: GTX 1060
    versions: {torch: 2.5.1}
    test: health::test_probe_sdpa_computes
    assumed: "the shapes; theirs is the cu121 build"
  - source: https://github.com/pytorch/pytorch/issues/156814
    gpu: Tesla T4
    versions: {torch: 2.6.0}
    test: owners-reports::test_repro_script_adds_a_complex_constant
    error: "UNSUPPORTED DTYPE: complex"
    assumed: "the GPU, which they name for another release"
  - source: https://github.com/zzc0721/torch-performance-test-data/issues/108
    gpu: NVIDIA A100-PCIE-40GB
    versions: {torch: 2.8.0}
    test: owners-reports::test_repro_bfloat16_product
    assumed: "the sizes"
  - source: https://github.com/unslothai/unsloth-zoo/pull/1008
    gpu: B200
    versions: {torch: 2.8.0}
    test: owners-reports::test_repro_grouped_product
    error: "only supported on CUDA devices with compute capability = 9.0"
    assumed: "the shapes"
  - source: https://github.com/fishaudio/fish-speech/pull/1274
    gpu: B300
    versions: {torch: 2.8.0}
    test: health::test_probe_torch_compile_computes
    error: "Internal Triton PTX codegen error"
    assumed: "the function; torch, of which they say only that it is before 2.11"
  - source: https://github.com/triton-lang/triton/issues/10331
    gpu: GB10
    versions: {torch: 2.9.0, triton: 3.5.0}
    test: health::test_probe_triton_kernel_computes
    error: "Value 'sm_121a' is not defined for option 'gpu-name'"
    assumed: "the kernel; theirs is the cu130 build for Arm"
  - source: https://github.com/Kaggle/docker-python/issues/1546
    gpu: Tesla P100-PCIE-16GB
    versions: {torch: 2.10.0}
    test: no-kernel-image::test_repro
    error: "no kernel image is available"
  - source: https://github.com/Kaggle/docker-python/issues/1546
    gpu: Tesla P100-PCIE-16GB
    versions: {torch: 2.10.0}
    test: owners-reports::test_repro_product_of_copied_matrices
    assumed: "the shapes and the dtype"
  - source: https://github.com/pytorch/pytorch/issues/172629
    gpu: NVIDIA GB10
    versions: {torch: 2.13.0}
    test: owners-reports::test_repro_bfloat16_training_step
    assumed: "the model; theirs is the build for Arm"
  - source: https://github.com/hvoss-tech/AutoForge/pull/59
    gpu: NVIDIA GeForce GTX 1060 6GB
    versions: {torch: 2.14.0}
    test: no-kernel-image::test_repro
    error: "no kernel image is available"
    assumed: "the operation"

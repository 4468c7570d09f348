// What the GPU says about itself.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "simulator.h"

// The runner shares an import between GPUs by making it with none chosen. This ending tells it that it cannot.
enum { EXIT_NO_GPU_CHOSEN = 86 };

// By this name the runner knows that the library is loaded.
const int torchfarm_simulates_a_gpu = 1;

static Gpu chosen;

static void read_choice(void) {
  const char *text = getenv("TORCHFARM_SIMULATED_GPU");
  Gpu *g = &chosen;
  if (!text || sscanf(text, "%d.%d %d %d %d %d %d %zu %63[^\n]", &g->major, &g->minor, &g->multiprocessors,
                      &g->threads_per_multiprocessor, &g->blocks_per_multiprocessor, &g->shared_per_multiprocessor,
                      &g->shared_per_block, &g->memory, g->name) != 9) {
    fputs("torchfarm: TORCHFARM_SIMULATED_GPU does not describe a GPU\n", stderr);
    _exit(EXIT_NO_GPU_CHOSEN);
  }
}

const Gpu *gpu(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_choice);
  return &chosen;
}

// The runtime and the driver number their attributes alike.
static int attribute_value(int which) {
  switch (which) {
    case cudaDevAttrComputeCapabilityMajor: return gpu()->major;
    case cudaDevAttrComputeCapabilityMinor: return gpu()->minor;
    case cudaDevAttrMultiProcessorCount: return gpu()->multiprocessors;
    case cudaDevAttrMaxThreadsPerMultiProcessor: return gpu()->threads_per_multiprocessor;
    case cudaDevAttrMaxBlocksPerMultiprocessor: return gpu()->blocks_per_multiprocessor;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return gpu()->shared_per_multiprocessor;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return gpu()->shared_per_block;
    case cudaDevAttrReservedSharedMemoryPerBlock: return gpu()->major >= 8 ? 1024 : 0;
    case cudaDevAttrClusterLaunch: return gpu()->major >= 9;
    case cudaDevAttrMaxSharedMemoryPerBlock: return DEFAULT_SHARED_PER_BLOCK;
    case cudaDevAttrMaxThreadsPerBlock:
    case cudaDevAttrMaxBlockDimX:
    case cudaDevAttrMaxBlockDimY: return THREADS_PER_BLOCK;
    case cudaDevAttrMaxBlockDimZ: return 64;
    case cudaDevAttrMaxPitch:
    case cudaDevAttrMaxGridDimX: return INT_MAX;
    case cudaDevAttrMaxGridDimY:
    case cudaDevAttrMaxGridDimZ: return GRID_HEIGHT;
    case cudaDevAttrTotalConstantMemory:
    case cudaDevAttrMaxRegistersPerBlock:
    case cudaDevAttrMaxRegistersPerMultiprocessor: return 65536;
    case cudaDevAttrWarpSize: return 32;
    case cudaDevAttrTextureAlignment: return 512;
    case cudaDevAttrConcurrentKernels:
    case cudaDevAttrCooperativeLaunch:
    case cudaDevAttrMemoryPoolsSupported:
    case cudaDevAttrStreamPrioritiesSupported:
    case cudaDevAttrUnifiedAddressing: return 1;
    // These differ from card to card, and serve only to estimate speed.
    case cudaDevAttrClockRate:
    case cudaDevAttrMemoryClockRate: return 1500000;
    case cudaDevAttrGlobalMemoryBusWidth: return 384;
    case cudaDevAttrL2CacheSize: return 4 << 20;
    default: return 0;  // an optional feature, which is absent
  }
}

int attribute(int which, int *value) {
  *value = attribute_value(which);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr which, int device) {
  return attribute((int)which, value);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) {
  return attribute((int)which, value);
}

cudaError_t cudaGetDeviceCount(int *count) {
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  *count = !visible || visible[0] == '0';
  return *count ? cudaSuccess : fail(cudaErrorNoDevice);
}

cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : fail(cudaErrorInvalidDevice); }

cudaError_t cudaDriverGetVersion(int *version) {
  *version = CUDA_VERSION;
  return cudaSuccess;
}

CUresult cuDeviceGetCount(int *count) { return (CUresult)cudaGetDeviceCount(count); }

CUresult cuDriverGetVersion(int *version) { return (CUresult)cudaDriverGetVersion(version); }

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  snprintf(name, (size_t)size, "%s", gpu()->name);
  return CUDA_SUCCESS;
}

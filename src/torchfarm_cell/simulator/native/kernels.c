// Kernels that were compiled into a library. A launch is checked as the driver checks it, and runs nothing.
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#include "simulator.h"

enum { MOST_KERNELS = 1 << 20, RECENT_KERNELS = 4093 };

// Untouched pages cost nothing, and a kernel never moves.
static Kernel kernels[MOST_KERNELS];
static int kernel_count;
static pthread_mutex_t registering = PTHREAD_MUTEX_INITIALIZER;
static __thread cudaLaunchConfig_t pushed;

// For the runner, since torch 1.13 swallows the error and goes on with whatever was in memory.
_Atomic int torchfarm_launches_without_code;

void **__cudaRegisterFatBinary(void *image) {
  redirect_private_copies();
  return image;
}

void __cudaRegisterFunction(void **image, const char *address, char *device_function, const char *name) {
  pthread_mutex_lock(&registering);
  if (kernel_count < MOST_KERNELS) {
    kernels[kernel_count] = (Kernel){address, image, name, .shared_limit = DEFAULT_SHARED_PER_BLOCK};
    kernel_count++;
  }
  pthread_mutex_unlock(&registering);
}

// A template's kernel may be registered by several files. The driver needs code for it in any one of them.
static int find(const void *address, Kernel **found) {
  static Kernel *recent[RECENT_KERNELS];  // torch has tens of thousands
  Kernel **slot = &recent[(uintptr_t)address / 16 % RECENT_KERNELS];
  *found = *slot;
  if (*found && (*found)->address == address) return cudaSuccess;

  int error = cudaErrorInvalidDeviceFunction;
  for (Kernel *kernel = kernels; kernel < kernels + kernel_count; kernel++) {
    if (kernel->address != address) continue;
    kernel->architecture = usable_architecture(kernel->image);
    if (kernel->architecture) {
      *found = *slot = kernel;
      return cudaSuccess;
    }
    error = cudaErrorNoKernelImageForDevice;
  }
  return fail(error);
}

int allow_shared_memory(Kernel *kernel, int bytes) {
  if (bytes > gpu()->shared_per_block) return cudaErrorInvalidValue;
  kernel->shared_limit = bytes;
  return cudaSuccess;
}

int check_launch(const Kernel *kernel, const unsigned grid[3], const unsigned block[3], size_t shared) {
  size_t threads = (size_t)block[0] * block[1] * block[2];
  if (threads == 0 || threads > THREADS_PER_BLOCK || block[2] > 64) return cudaErrorInvalidConfiguration;
  if (!grid[0] || !grid[1] || !grid[2]) return cudaErrorInvalidConfiguration;
  if (grid[1] > GRID_HEIGHT || grid[2] > GRID_HEIGHT) return cudaErrorInvalidConfiguration;
  if (shared > (size_t)kernel->shared_limit) return cudaErrorInvalidValue;
  return cudaSuccess;
}

int resident_blocks(int threads, size_t shared) {
  int blocks = gpu()->blocks_per_multiprocessor;
  int by_threads = threads > 0 ? gpu()->threads_per_multiprocessor / threads : blocks;
  int by_memory = shared > 0 ? (int)((size_t)gpu()->shared_per_multiprocessor / shared) : blocks;
  if (by_threads < blocks) blocks = by_threads;
  if (by_memory < blocks) blocks = by_memory;
  return blocks;
}

cudaError_t cudaLaunchKernel(const void *address, dim3 grid, dim3 block, void **arguments, size_t shared,
                             cudaStream_t stream) {
  Kernel *kernel;
  int error = find(address, &kernel);
  if (error == cudaErrorNoKernelImageForDevice) torchfarm_launches_without_code++;
  if (error) return error;
  error = check_launch(kernel, (unsigned[]){grid.x, grid.y, grid.z}, (unsigned[]){block.x, block.y, block.z}, shared);
  return error ? fail(error) : computes(kernel->name);
}

cudaError_t cudaLaunchCooperativeKernel(const void *address, dim3 grid, dim3 block, void **arguments, size_t shared,
                                        cudaStream_t stream) {
  return cudaLaunchKernel(address, grid, block, arguments, shared, stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *address, void **arguments) {
  return cudaLaunchKernel(address, config->gridDim, config->blockDim, arguments, config->dynamicSmemBytes, NULL);
}

// What nvcc makes of kernel<<<...>>>(). From CUDA 13 it asks for a handle first.
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  pushed = (cudaLaunchConfig_t){.gridDim = grid, .blockDim = block, .dynamicSmemBytes = shared, .stream = stream};
  return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream) {
  *grid = pushed.gridDim;
  *block = pushed.blockDim;
  *shared = pushed.dynamicSmemBytes;
  *stream = pushed.stream;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **handle, const void *address) {
  *handle = address;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void *handle, dim3 grid, dim3 block, void **arguments, size_t shared,
                               cudaStream_t stream) {
  return cudaLaunchKernel(handle, grid, block, arguments, shared, stream);
}

cudaError_t cudaFuncSetAttribute(const void *address, enum cudaFuncAttribute which, int value) {
  Kernel *kernel;
  int error = find(address, &kernel);
  if (error || which != cudaFuncAttributeMaxDynamicSharedMemorySize) return error;
  return fail(allow_shared_memory(kernel, value));
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *answer, const void *address) {
  Kernel *kernel;
  int error = find(address, &kernel);
  if (error) return error;
  // Only the fields that every version has.
  answer->sharedSizeBytes = answer->constSizeBytes = answer->localSizeBytes = 0;
  answer->maxThreadsPerBlock = THREADS_PER_BLOCK;
  answer->numRegs = 32;
  answer->ptxVersion = answer->binaryVersion = kernel->architecture;
  answer->cacheModeCA = 0;
  answer->maxDynamicSharedSizeBytes = kernel->shared_limit;
  answer->preferredShmemCarveout = -1;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *address, int threads,
                                                          size_t shared) {
  Kernel *kernel;
  *blocks = resident_blocks(threads, shared);
  return find(address, &kernel);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *address, int threads,
                                                                   size_t shared, unsigned flags) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, address, threads, shared);
}

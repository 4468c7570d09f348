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
    kernels[kernel_count] = (Kernel){address, image, name, .static_shared = UNSET, .allowed_shared = UNSET};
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

// It counts as 0 where there is no cubin to read it from.
int static_shared(Kernel *kernel) {
  if (kernel->static_shared == UNSET) {
    void *cubin = kernel->image ? copy_usable_cubin(kernel->image) : NULL;
    kernel->static_shared = cubin ? static_shared_in(cubin, kernel->name) : 0;
    free(cubin);
  }
  return kernel->static_shared;
}

int dynamic_shared_limit(Kernel *kernel) {
  if (kernel->allowed_shared != UNSET) return kernel->allowed_shared;
  int left = DEFAULT_SHARED_PER_BLOCK - static_shared(kernel);
  return left > 0 ? left : 0;
}

int allow_shared_memory(Kernel *kernel, int bytes) {
  if (bytes < 0 || bytes > gpu()->shared_per_block - static_shared(kernel)) return cudaErrorInvalidValue;
  kernel->allowed_shared = bytes;
  return cudaSuccess;
}

int check_launch(Kernel *kernel, const unsigned grid[3], const unsigned block[3], size_t shared) {
  size_t threads = (size_t)block[0] * block[1] * block[2];
  if (threads == 0 || threads > THREADS_PER_BLOCK || block[2] > 64) return cudaErrorInvalidConfiguration;
  if (!grid[0] || !grid[1] || !grid[2]) return cudaErrorInvalidConfiguration;
  if (grid[1] > GRID_HEIGHT || grid[2] > GRID_HEIGHT) return cudaErrorInvalidConfiguration;
  if (shared && shared > (size_t)dynamic_shared_limit(kernel)) return cudaErrorInvalidValue;
  return cudaSuccess;
}

int resident_blocks(Kernel *kernel, int threads, size_t dynamic_shared) {
  size_t shared = dynamic_shared + (size_t)static_shared(kernel);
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
  answer->sharedSizeBytes = (size_t)static_shared(kernel);
  answer->constSizeBytes = answer->localSizeBytes = 0;
  answer->maxThreadsPerBlock = THREADS_PER_BLOCK;
  answer->numRegs = 32;
  answer->ptxVersion = answer->binaryVersion = kernel->architecture;
  answer->cacheModeCA = 0;
  answer->maxDynamicSharedSizeBytes = dynamic_shared_limit(kernel);
  answer->preferredShmemCarveout = -1;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *address, int threads,
                                                          size_t shared) {
  Kernel *kernel;
  int error = find(address, &kernel);
  *blocks = error ? 0 : resident_blocks(kernel, threads, shared);
  return error;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *address, int threads,
                                                                   size_t shared, unsigned flags) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, address, threads, shared);
}

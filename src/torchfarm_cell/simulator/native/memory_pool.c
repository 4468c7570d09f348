// What torch's `backend:cudaMallocAsync` calls. The one pool keeps nothing back, so it has reserved what is in use.
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdint.h>

#include "simulator.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t in_use;
static uint64_t most_in_use;

static void count(size_t taken, size_t given_back) {
  pthread_mutex_lock(&lock);
  in_use += taken - given_back;
  if (in_use > most_in_use) most_in_use = in_use;
  pthread_mutex_unlock(&lock);
}

cudaError_t cudaMallocAsync(void **address, size_t bytes, cudaStream_t stream) {
  cudaError_t error = cudaMalloc(address, bytes);
  if (!error) count(bytes, 0);
  return error;
}

cudaError_t cudaFreeAsync(void *address, cudaStream_t stream) {
  size_t bytes = release(address);
  give_memory_back(bytes);
  count(0, bytes);
  return bytes || !address ? cudaSuccess : fail(cudaErrorInvalidValue);
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr which, void *value) {
  switch (which) {
    case cudaMemPoolAttrReservedMemCurrent:
    case cudaMemPoolAttrUsedMemCurrent: *(uint64_t *)value = in_use; return cudaSuccess;
    case cudaMemPoolAttrReservedMemHigh:
    case cudaMemPoolAttrUsedMemHigh: *(uint64_t *)value = most_in_use; return cudaSuccess;
    default: return lacks("this attribute of cudaMemPoolGetAttribute");
  }
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr which, void *value) {
  if (which == cudaMemPoolAttrReservedMemHigh || which == cudaMemPoolAttrUsedMemHigh) most_in_use = in_use;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetGraphMemAttribute(int device, enum cudaGraphMemAttributeType which, void *value) {
  *(uint64_t *)value = 0;
  return cudaSuccess;
}

// Streams and events. Nothing ever waits, so a stream is only its priority, and an event holds no time.
#include <cuda_runtime_api.h>
#include <math.h>
#include <stdint.h>

#include "simulator.h"

enum { GREATEST_PRIORITY = -5, FIRST_HANDLE = 0x1000 };

// Python sets this. It tells whether it is the user's program that asks for the time.
bool (*torchfarm_is_timing)(void);

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  *least = 0;
  *greatest = GREATEST_PRIORITY;
  return cudaSuccess;
}

// The priority lies in the handle's low bits, all but the lowest, by which torch tells a pointer from its own ids.
cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
  if (priority > 0) priority = 0;
  if (priority < GREATEST_PRIORITY) priority = GREATEST_PRIORITY;
  void *handle;
  makes_handle(&handle);
  *stream = (cudaStream_t)((char *)handle - 2 * priority);
  return cudaSuccess;
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority) {
  uintptr_t handle = (uintptr_t)stream;
  *priority = handle < FIRST_HANDLE ? 0 : -(int)(handle % 16 / 2);
  return cudaSuccess;
}

// cuDNN, triton and inductor time their kernels to choose among them, and then any choice will do.
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
  *milliseconds = 100;
  if (cover() == UNCOVERED && torchfarm_is_timing && torchfarm_is_timing()) {
    note("timing", "");
    *milliseconds = NAN;
  }
  return cudaSuccess;
}

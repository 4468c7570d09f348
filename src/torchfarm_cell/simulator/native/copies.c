// Copies and fills. They are real, but for those of an operator whose values come from elsewhere.
#include <cuda_runtime_api.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "simulator.h"

cudaError_t cudaMemcpy(void *target, const void *source, size_t bytes, enum cudaMemcpyKind kind) {
  if (bytes == 0) return cudaSuccess;
  bool is_true = !is_device_memory(source) || (!has_written() && torchfarm_is_known(source, bytes));
  if (is_device_memory(target)) {
    if (cover() != UNCOVERED) return computes("a copy");
    if (!is_true) torchfarm_mark(target, bytes, false);
  } else if (!is_true) {
    return cover() == BY_A_COPY ? computes("a copy") : refuse_to_read_back();
  }
  if (is_true) memmove(target, source, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *target, const void *source, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return cudaMemcpy(target, source, bytes, kind);
}

cudaError_t cudaMemcpy2DAsync(void *target, size_t target_pitch, const void *source, size_t source_pitch, size_t width,
                              size_t height, enum cudaMemcpyKind kind, cudaStream_t stream) {
  cudaError_t error = cudaSuccess;
  for (size_t row = 0; row < height && !error; row++) {
    error = cudaMemcpy((char *)target + row * target_pitch, (const char *)source + row * source_pitch, width, kind);
  }
  return error;
}

cudaError_t cudaMemset(void *target, int value, size_t bytes) {
  enum { LARGE = 64 << 20 };
  if (cover() != UNCOVERED) return computes("a fill");
  char *start = target;
  if (value == 0 && bytes > LARGE) {  // pages that are given back read as zeros, and a card may outsize the host
    size_t before = -(uintptr_t)start % PAGE;
    size_t pages = (bytes - before) / PAGE * PAGE;
    memset(start, 0, before);
    madvise(start + before, pages, MADV_DONTNEED);
    start += before + pages;
    bytes -= before + pages;
  }
  memset(start, value, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *target, int value, size_t bytes, cudaStream_t stream) {
  return cudaMemset(target, value, bytes);
}

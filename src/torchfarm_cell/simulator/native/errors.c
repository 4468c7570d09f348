// Error codes, and the notes that tell the runner when a test has left what can be simulated.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "simulator.h"

static __thread int last_error;
static __thread char refusal[1200] = "operation not supported";

int fail(int error) {
  if (error) last_error = error;
  return error;
}

char *torchfarm_notes_path;
static char *peaks_path;

// At once, since a test may empty the environment.
__attribute__((constructor)) static void find_notes(void) {
  const char *path = getenv("TORCHFARM_SIMULATOR_NOTES");
  if (path) torchfarm_notes_path = strdup(path);
  path = getenv("TORCHFARM_SIMULATOR_PEAKS");
  if (path) peaks_path = strdup(path);
}

// Python sets this. It writes the line of the user's program that is running.
void (*torchfarm_where)(char *place, size_t size);

void where(char *place, size_t size) {
  *place = 0;
  if (torchfarm_where) torchfarm_where(place, size);
}

// A file, so that a note outlives a crash, and reaches the runner from a test's own child processes.
void note(const char *kind, const char *detail) {
  char place[400];
  where(place, sizeof place);
  FILE *file = torchfarm_notes_path ? fopen(torchfarm_notes_path, "ae") : NULL;
  if (file) {
    fprintf(file, "%s\t%s\t%s\n", kind, detail, place);
    fclose(file);
  }
}

void note_peak(size_t bytes) {
  FILE *file = peaks_path ? fopen(peaks_path, "ae") : NULL;
  if (file) {
    fprintf(file, "%zu\n", bytes);
    fclose(file);
  }
}

void torchfarm_note(const char *kind, const char *detail) { note(kind, detail); }

int lacks(const char *call) {
  if (!cut_short(call)) note("gap", call);
  snprintf(refusal, sizeof refusal, "torchfarm's simulated GPU lacks %s", call);
  return cudaErrorNotSupported;
}

int refuse_to_read_back(void) {
  if (!cut_short("the result of a kernel")) note("number", culprit());
  snprintf(refusal, sizeof refusal, "this value needs a real GPU. It depends on %s", culprit());
  return fail(cudaErrorNotSupported);
}

void forget_error(void) { last_error = cudaSuccess; }

cudaError_t cudaPeekAtLastError(void) { return last_error; }

cudaError_t cudaGetLastError(void) {
  int error = last_error;
  last_error = cudaSuccess;
  return error;
}

// The runtime's own words, for the errors that are given here. A test holds them equal to the real library's.
const char *cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess: return "no error";
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    case cudaErrorInvalidDeviceFunction: return "invalid device function";
    case cudaErrorNoDevice: return "no CUDA-capable device is detected";
    case cudaErrorInvalidDevice: return "invalid device ordinal";
    case cudaErrorNoKernelImageForDevice: return "no kernel image is available for execution on the device";
    case cudaErrorIllegalAddress: return "an illegal memory access was encountered";
    case cudaErrorAssert: return "device-side assert triggered";
    case cudaErrorNotSupported: return refusal;
    default: return "unknown error";
  }
}

const char *cudaGetErrorName(cudaError_t error) {
#define NAMED(name) \
  case name: return #name
  switch (error) {
    NAMED(cudaSuccess);
    NAMED(cudaErrorInvalidValue);
    NAMED(cudaErrorMemoryAllocation);
    NAMED(cudaErrorInvalidConfiguration);
    NAMED(cudaErrorInvalidDeviceFunction);
    NAMED(cudaErrorNoDevice);
    NAMED(cudaErrorInvalidDevice);
    NAMED(cudaErrorNoKernelImageForDevice);
    NAMED(cudaErrorIllegalAddress);
    NAMED(cudaErrorAssert);
    NAMED(cudaErrorNotSupported);
    default: return "cudaErrorUnknown";
  }
}

CUresult cuGetErrorString(CUresult error, const char **text) {
  *text = cudaGetErrorString((cudaError_t)error);
  return CUDA_SUCCESS;
}

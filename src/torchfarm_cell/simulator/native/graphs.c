// CUDA graphs are a gap. Their calls succeed all the same: torch cannot recover from a capture that fails to begin.
// The types are spelled out, since several of these functions have other parameters in each version of CUDA.
#include <stddef.h>

#include "simulator.h"

typedef void *Handle;

static _Atomic int is_capturing;
static _Atomic unsigned long long captures;

int cudaStreamBeginCapture(Handle stream, int mode) {
  note("gap", "CUDA graphs");
  is_capturing = true;
  captures++;
  return 0;
}

// What was captured has run already, where a card would have waited for a replay.
int cudaStreamEndCapture(Handle stream, Handle *graph) {
  is_capturing = false;
  makes_handle(graph);
  return computes("a CUDA graph");
}

int cudaGraphLaunch(Handle graph, Handle stream) { return computes("a CUDA graph"); }

int cudaGraphGetNodes(Handle graph, Handle *nodes, size_t *count) {
  *count = nodes ? 0 : 1;  // or torch would warn of an empty graph
  return 0;
}

int cudaStreamIsCapturing(Handle stream, int *status) {
  *status = is_capturing;
  return 0;
}

int cudaStreamGetCaptureInfo(Handle stream, int *status, unsigned long long *id) {
  if (id) *id = captures;
  return cudaStreamIsCapturing(stream, status);
}

int cudaStreamGetCaptureInfo_v2(Handle stream, int *status, unsigned long long *id) {
  return cudaStreamGetCaptureInfo(stream, status, id);
}

int cuStreamIsCapturing(Handle stream, int *status) { return cudaStreamIsCapturing(stream, status); }

// The questions that torch asks cuDNN before it lets it compute: there is one way, and it needs no room.
// Its headers come only in wheels of half a gigabyte, so the few types that matter are spelled out.
#include <stdint.h>

#include "simulator.h"

typedef void *Handle;

int cudnnGetStream(Handle dnn, Handle *stream) {
  *stream = NULL;
  return 0;
}

// cuDNN's graph interface, from torch 2.0.
enum { TYPE_INT64 = 3, TYPE_INT32 = 23 };
enum { HEURISTICS_RESULTS = 202, CONFIG_ENGINE = 300 };

int cudnnBackendCreateDescriptor(int kind, Handle *descriptor) { return makes_handle(descriptor); }

int cudnnBackendGetAttribute(Handle descriptor, int name, int type, int64_t wanted, int64_t *found, void *values) {
  if (type == TYPE_INT64 && wanted > 0) *(int64_t *)values = 0;
  if (type == TYPE_INT32 && wanted > 0) *(int32_t *)values = 0;
  if (found) *found = type == TYPE_INT64 || type == TYPE_INT32 || name == HEURISTICS_RESULTS || name == CONFIG_ENGINE;
  return 0;
}

// Its older interface. The three directions of a convolution take their arguments alike.
typedef struct {
  int algorithm;
  int status;
  float time;
  size_t memory;
  int deterministic;
  int math;
} Performance;

static int one_algorithm(int *found, Performance *results) {
  *found = 1;
  *results = (Performance){.deterministic = 1};
  return 0;
}

#define CONVOLUTION(direction)                                                                                    \
  int cudnnGetConvolution##direction##Algorithm_v7(Handle dnn, Handle a, Handle b, Handle convolution, Handle c, \
                                                   int wanted, int *found, Performance *results) {               \
    return one_algorithm(found, results);                                                                         \
  }                                                                                                               \
  int cudnnFindConvolution##direction##AlgorithmEx(Handle dnn, Handle a, void *a_data, Handle b, void *b_data,   \
                                                   Handle convolution, Handle c, void *c_data, int wanted,       \
                                                   int *found, Performance *results) {                           \
    return one_algorithm(found, results);                                                                         \
  }                                                                                                               \
  int cudnnGetConvolution##direction##WorkspaceSize(Handle dnn, Handle a, Handle b, Handle convolution, Handle c, \
                                                    int algorithm, size_t *bytes) {                               \
    return no_room(bytes);                                                                                        \
  }

static int no_room(size_t *bytes) {
  *bytes = 0;
  return 0;
}

CONVOLUTION(Forward)
CONVOLUTION(BackwardData)
CONVOLUTION(BackwardFilter)

int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(Handle dnn, int mode, int operations, Handle x, Handle z,
                                                             Handle y, Handle scale, Handle activation, size_t *bytes) {
  return no_room(bytes);
}

int cudnnGetBatchNormalizationBackwardExWorkspaceSize(Handle dnn, int mode, int operations, Handle x, Handle y,
                                                      Handle dy, Handle dz, Handle dx, Handle scale, Handle activation,
                                                      size_t *bytes) {
  return no_room(bytes);
}

int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(Handle dnn, int mode, int operations, Handle activation,
                                                         Handle x, size_t *bytes) {
  return no_room(bytes);
}

// torch lets cuDNN lay out an RNN's weights. Told that no buffer is large enough, it passes them one by one.
static int too_much_room(size_t *bytes) {
  *bytes = ARENA_BYTES;
  return 0;
}

int cudnnGetRNNWeightSpaceSize(Handle dnn, Handle rnn, size_t *bytes) { return too_much_room(bytes); }
int cudnnGetRNNParamsSize(Handle dnn, Handle rnn, Handle x, size_t *bytes, int type) { return too_much_room(bytes); }

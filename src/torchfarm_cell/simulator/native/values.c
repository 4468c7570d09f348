// Which memory holds true values.
//
// While Python covers an operator, its launches and copies change nothing, and Python then writes its outputs or marks
// them as unknown. A kernel that is launched with no cover may have written anywhere, so all memory becomes unknown.
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "simulator.h"

enum { WROTE = 1, CUT_SHORT = 2 };
enum { GRAIN = 512 };  // no two of torch's tensors share one

static __thread Cover current;
static __thread int happened;
static __thread char missing_call[200];

// Each grain has the era in which it was last written with true values. An uncovered kernel begins a new era.
static uint32_t *eras;
static _Atomic uint32_t era;
static char last_culprit[1000];
bool torchfarm_has_unknown_memory;

Cover cover(void) { return current; }
bool has_written(void) { return happened & WROTE; }
const char *culprit(void) { return last_culprit; }

void torchfarm_cover(Cover wanted) { current = wanted; }

// A kernel as torch's dispatcher calls it, and one of ours that stands for two. twins/dispatcher.py makes those.
typedef struct {
  void *functor;
  void (*call)(void *functor, const void *operator, uint64_t keys, void *stack);
} Boxed;

typedef struct {
  uint64_t reference_counts[3];
  Boxed real;
  Boxed with_a_twin;
} Switch;

// What a covered operator calls in turn needs no twin, and so never reaches Python.
void torchfarm_switch(const Switch *kernels, const void *operator, uint64_t keys, void *stack) {
  const Boxed *kernel = current == UNCOVERED ? &kernels->with_a_twin : &kernels->real;
  kernel->call(kernel->functor, operator, keys, stack);
}

int torchfarm_uncover(void) {
  int result = happened;
  current = UNCOVERED;
  happened = 0;
  if (result & CUT_SHORT) forget_error();
  return result;
}

// Tells whether a twin makes up for the call, so that its refusal is none of the program's concern.
bool cut_short(const char *call) {
  if (current != BY_A_TWIN) return false;
  if (!(happened & CUT_SHORT)) snprintf(missing_call, sizeof missing_call, "%s", call);
  happened |= CUT_SHORT;
  return true;
}

const char *torchfarm_missing_call(void) { return missing_call; }

static void map_eras(void) {
  size_t bytes = ARENA_BYTES / GRAIN * sizeof *eras;
  eras = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (eras == MAP_FAILED) {
    perror("torchfarm: the simulated GPU cannot keep track of its memory");
    abort();
  }
  torchfarm_has_unknown_memory = true;
}

// Names what the memory that is unknown from now on depends on.
void torchfarm_blame(const char *name) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, map_eras);
  char place[400];
  where(place, sizeof place);
  snprintf(last_culprit, sizeof last_culprit, "%.500s%s%s", name, *place ? ", launched at " : "", place);
}

int computes(const char *name) {
  if (current != UNCOVERED) {
    happened |= WROTE;
  } else if (strstr(name, "spin_kernel")) {  // torch.cuda._sleep writes nothing, and is only there to take time
    note("timing", "");
  } else {
    torchfarm_blame(name);
    era++;
  }
  return cudaSuccess;
}

static uint32_t *grain_of(const void *address) { return eras + ((const char *)address - torchfarm_arena()) / GRAIN; }

bool torchfarm_is_known(const void *start, size_t bytes) {
  if (!torchfarm_has_unknown_memory || bytes == 0) return true;
  const uint32_t *last = grain_of((const char *)start + bytes - 1);
  for (const uint32_t *grain = grain_of(start); grain <= last; grain++) {
    if (*grain != era) return false;
  }
  return true;
}

void torchfarm_mark(const void *start, size_t bytes, bool known) {
  if (!torchfarm_has_unknown_memory || bytes == 0) return;
  const uint32_t *last = grain_of((const char *)start + bytes - 1);
  for (uint32_t *grain = grain_of(start); grain <= last; grain++) *grain = known ? era : UINT32_MAX;
}

void torchfarm_set_bytes(void *start, size_t bytes, int value) {
  fill(start, value, bytes);
  torchfarm_mark(start, bytes, true);
}

// For a triton kernel's loads and stores.
int torchfarm_access(const void *start, size_t bytes) {
  enum { ALLOWED, ILLEGAL, UNKNOWN };
  if (!is_allocated(start, bytes)) return ILLEGAL;
  return torchfarm_is_known(start, bytes) ? ALLOWED : UNKNOWN;
}

// A triton kernel has met unknown memory, so what it wrote is unknown too, and for the same reason.
void torchfarm_forget_all_values(void) { era++; }

// A CUDA runtime and driver that answer as one chosen GPU would. It is preloaded, so the real libraries call it in
// place of NVIDIA's. It runs no machine code for a GPU: twins on the CPU write the values.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define INTERNAL __attribute__((visibility("hidden")))

// gpu.c: the GPU that is played.
typedef struct {
  int major;
  int minor;
  int multiprocessors;
  int threads_per_multiprocessor;
  int blocks_per_multiprocessor;
  int shared_per_multiprocessor;
  int shared_per_block;
  size_t memory;
  char name[64];
} Gpu;

enum { DEFAULT_SHARED_PER_BLOCK = 48 * 1024, THREADS_PER_BLOCK = 1024, GRID_HEIGHT = 65535 };

INTERNAL const Gpu *gpu(void);
INTERNAL int attribute(int which, int *value);

// errors.c: error codes, and the notes that tell the runner when a test has left what can be simulated.
INTERNAL int fail(int error);
INTERNAL int lacks(const char *call);
INTERNAL int refuse_to_read_back(void);
INTERNAL void note(const char *kind, const char *detail);
INTERNAL void where(char *place, size_t size);
INTERNAL void forget_error(void);
INTERNAL void note_peak(size_t bytes);

// images.c: the architecture (86 for sm_86) of the code in a binary that this GPU would run, or 0.
INTERNAL int usable_architecture(const void *image);
INTERNAL void *copy_usable_cubin(const void *image);

// cubins.c
INTERNAL bool is_cubin(const void *image);
INTERNAL int cubin_architecture(const void *cubin);
INTERNAL size_t cubin_bytes(const void *cubin);
INTERNAL int static_shared_in(const void *cubin, const char *kernel);

// kernels.c
enum { UNSET = -1 };

typedef struct {
  const void *address;
  const void *image;
  const char *name;
  int architecture;
  int static_shared;   // UNSET until it is needed, since it may take unpacking the image
  int allowed_shared;  // UNSET until the program sets it
} Kernel;

INTERNAL int static_shared(Kernel *kernel);
INTERNAL int dynamic_shared_limit(Kernel *kernel);
INTERNAL int allow_shared_memory(Kernel *kernel, int bytes);
INTERNAL int check_launch(Kernel *kernel, const unsigned grid[3], const unsigned block[3], size_t shared);
INTERNAL int resident_blocks(Kernel *kernel, int threads, size_t dynamic_shared);

// memory.c and pinned.c
enum { PAGE = 4096 };
#define ARENA_BYTES (1UL << 42)
char *torchfarm_arena(void);
INTERNAL char *reserve(size_t bytes);
INTERNAL size_t release(void *address);
INTERNAL bool take_memory(size_t bytes);
INTERNAL void give_memory_back(size_t bytes);
INTERNAL bool is_allocated(const void *start, size_t bytes);

INTERNAL bool is_pinned(const void *address);
INTERNAL bool is_device_memory(const void *address);

// copies.c
INTERNAL void fill(char *start, int value, size_t bytes);
INTERNAL bool discard(void *start, size_t bytes);

// values.c: which memory holds true values, and the operators whose values a twin will write.
typedef enum { UNCOVERED, BY_A_TWIN, BY_A_COPY, BY_NOTHING } Cover;
INTERNAL Cover cover(void);
INTERNAL bool has_written(void);
INTERNAL bool cut_short(const char *call);
INTERNAL int computes(const char *name);
INTERNAL const char *culprit(void);
bool torchfarm_is_known(const void *start, size_t bytes);
void torchfarm_mark(const void *start, size_t bytes, bool known);
int torchfarm_access(const void *start, size_t bytes);

// answers.c
INTERNAL int makes_handle(void **handle);

// private_copies.c
INTERNAL void redirect_private_copies(void);
INTERNAL void *own_function(const char *name);

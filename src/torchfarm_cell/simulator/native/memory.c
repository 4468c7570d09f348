// Device memory is host memory, all in one arena.
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "simulator.h"

enum { MOST_BLOCKS = 1 << 22 };

typedef struct {
  char *start;
  size_t bytes;
} Block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *arena;
static Block blocks[MOST_BLOCKS];  // in the order of their addresses
static size_t block_count;

size_t torchfarm_memory_in_use;
size_t torchfarm_peak_memory;

static void map_arena(void) {
  char *reserved = mmap(NULL, ARENA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (reserved != MAP_FAILED) arena = reserved;
}

char *torchfarm_arena(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, map_arena);
  return arena;
}

bool is_device_memory(const void *address) {
  return arena && (const char *)address >= arena && (const char *)address < arena + ARENA_BYTES;
}

// The last block that starts at or before the address.
static Block *block_of(const void *address) {
  size_t low = 0;
  for (size_t high = block_count; high - low > 1;) {
    size_t middle = (low + high) / 2;
    *(blocks[middle].start <= (const char *)address ? &low : &high) = middle;
  }
  return &blocks[low];
}

bool is_allocated(const void *start, size_t bytes) {
  pthread_mutex_lock(&lock);
  Block block = block_count ? *block_of(start) : (Block){0};
  pthread_mutex_unlock(&lock);
  size_t offset = (size_t)((const char *)start - block.start);
  return offset < block.bytes && bytes <= block.bytes - offset;
}

// Addresses alone, which cost neither the host nor the card any memory until they are used.
// It takes the first gap with a byte to spare, so that an access just past a block is in no other.
char *reserve(size_t bytes) {
  enum { LARGE_PAGE = 2 << 20 };
  if (!torchfarm_arena() || bytes >= ARENA_BYTES) return NULL;
  size_t alignment = bytes < LARGE_PAGE ? PAGE : LARGE_PAGE;
  char *start = arena;
  pthread_mutex_lock(&lock);
  Block *next = blocks;
  for (; next < blocks + block_count && start + bytes >= next->start; next++) {
    start = arena + ((size_t)(next->start - arena) + next->bytes + alignment) / alignment * alignment;
  }
  bool fits = start + bytes < arena + ARENA_BYTES && block_count < MOST_BLOCKS;
  fits = fits && mprotect(start, (bytes / alignment + 1) * alignment, PROT_READ | PROT_WRITE) == 0;
  if (fits) {
    memmove(next + 1, next, (size_t)(blocks + block_count++ - next) * sizeof *next);
    *next = (Block){start, bytes};
  }
  pthread_mutex_unlock(&lock);
  return fits ? start : NULL;
}

// Gives the size that the block had, or 0 if none starts there.
size_t release(void *address) {
  pthread_mutex_lock(&lock);
  Block *block = block_of(address);
  size_t bytes = block_count && block->start == address ? block->bytes : 0;
  if (bytes) {
    discard(address, bytes);
    memmove(block, block + 1, (size_t)(blocks + --block_count - block) * sizeof *block);
  }
  pthread_mutex_unlock(&lock);
  return bytes;
}

bool take_memory(size_t bytes) {
  size_t total = gpu()->memory;
  pthread_mutex_lock(&lock);
  bool fits = bytes <= total - torchfarm_memory_in_use;
  if (fits) torchfarm_memory_in_use += bytes;
  if (torchfarm_memory_in_use > torchfarm_peak_memory) {
    torchfarm_peak_memory = torchfarm_memory_in_use;
    note_peak(torchfarm_peak_memory);
  }
  pthread_mutex_unlock(&lock);
  return fits;
}

void give_memory_back(size_t bytes) {
  pthread_mutex_lock(&lock);
  torchfarm_memory_in_use -= bytes;
  pthread_mutex_unlock(&lock);
}

cudaError_t cudaMalloc(void **address, size_t bytes) {
  *address = NULL;
  if (bytes == 0) return cudaSuccess;
  if (!take_memory(bytes)) return fail(cudaErrorMemoryAllocation);
  *address = reserve(bytes);
  if (!*address) {
    give_memory_back(bytes);
    return fail(cudaErrorMemoryAllocation);
  }
  torchfarm_mark(*address, bytes, true);
  return cudaSuccess;
}

cudaError_t cudaFree(void *address) {
  size_t bytes = release(address);
  give_memory_back(bytes);
  return bytes || !address ? cudaSuccess : fail(cudaErrorInvalidValue);
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
  *total = gpu()->memory;
  *available = *total - torchfarm_memory_in_use;
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *answer, const void *address) {
  answer->type = cudaMemoryTypeUnregistered;
  if (is_pinned(address)) answer->type = cudaMemoryTypeHost;
  if (is_device_memory(address)) answer->type = cudaMemoryTypeDevice;
  answer->device = 0;
  return cudaSuccess;
}

// Reads from a binary whether this GPU can run it: a fat binary, one cubin, or the text of PTX.
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "simulator.h"

#define WRAPPER_MAGIC 0x466243B1U
#define FAT_MAGIC 0xBA55ED50U

enum { PTX = 1, CUBIN = 2 };
enum { ONE_ARCHITECTURE = 0x100000, ONE_FAMILY = 0x200000 };  // sm_90a and sm_100f

typedef struct {
  uint32_t magic;
  uint32_t version;
  const void *fat;
} Wrapper;

typedef struct {
  uint32_t magic;
  uint16_t version;
  uint16_t header_size;
  uint64_t size;
} FatHeader;

typedef struct {
  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t size;
  uint32_t unread[3];
  uint32_t architecture;
  uint32_t name[2];
  uint64_t flags;
} FatEntry;

static bool can_run(int kind, int architecture, uint64_t flags) {
  int own = gpu()->major * 10 + gpu()->minor;
  if (flags & ONE_ARCHITECTURE) return architecture == own;
  if (kind == CUBIN || flags & ONE_FAMILY) return architecture / 10 == gpu()->major && architecture <= own;
  return kind == PTX && architecture <= own;
}

// As the driver does, it takes the newest cubin, and compiles PTX only if there is none.
static int best_in_fat_binary(const FatHeader *header) {
  int best[] = {[PTX] = 0, [CUBIN] = 0};
  const char *place = (const char *)header + header->header_size;
  for (const char *end = place + header->size; place < end;) {
    const FatEntry *entry = (const FatEntry *)place;
    int architecture = (int)entry->architecture;
    bool is_code = entry->kind == PTX || entry->kind == CUBIN;
    if (is_code && can_run(entry->kind, architecture, entry->flags) && architecture > best[entry->kind]) {
      best[entry->kind] = architecture;
    }
    place += entry->header_size + entry->size;
  }
  return best[CUBIN] ? best[CUBIN] : best[PTX];
}

static int of_cubin(const Elf64_Ehdr *header) {
  int shift = header->e_ident[EI_ABIVERSION] >= 8 ? 8 : 0;
  int architecture = (int)(header->e_flags >> shift & 0xFF);
  return can_run(CUBIN, architecture, 0) ? architecture : 0;
}

static int of_ptx(const char *text) {
  const char *target = strstr(text, ".target sm_");
  int architecture = 0;
  char suffix = 0;
  if (!target || sscanf(target, ".target sm_%d%c", &architecture, &suffix) < 1) return 0;
  uint64_t flags = (suffix == 'a' ? ONE_ARCHITECTURE : 0) | (suffix == 'f' ? ONE_FAMILY : 0);
  return can_run(PTX, architecture, flags) ? architecture : 0;
}

// A cubin ends with its tables of sections and segments. Any other image gives 0.
size_t cubin_bytes(const void *image) {
  const Elf64_Ehdr *header = image;
  if (memcmp(image, ELFMAG, SELFMAG) != 0) return 0;
  size_t sections = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
  size_t segments = header->e_phoff + (size_t)header->e_phnum * header->e_phentsize;
  return sections > segments ? sections : segments;
}

bool is_fat_binary(const void *image) { return ((const FatHeader *)image)->magic == FAT_MAGIC; }

int usable_architecture(const void *image) {
  const Wrapper *wrapper = image;
  if (wrapper->magic == WRAPPER_MAGIC) return best_in_fat_binary(wrapper->fat);
  if (is_fat_binary(image)) return best_in_fat_binary(image);
  if (memcmp(image, ELFMAG, SELFMAG) == 0) return of_cubin(image);
  return of_ptx(image);
}

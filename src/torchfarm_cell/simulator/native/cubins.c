// Reads a cubin, which is an ELF file with the machine code for one architecture.
#include <elf.h>
#include <string.h>

#include "simulator.h"

bool is_cubin(const void *image) { return memcmp(image, ELFMAG, SELFMAG) == 0; }

int cubin_architecture(const void *cubin) {
  const Elf64_Ehdr *header = cubin;
  int shift = header->e_ident[EI_ABIVERSION] >= 8 ? 8 : 0;
  return (int)(header->e_flags >> shift & 0xFF);
}

// It ends with its tables of sections and segments.
size_t cubin_bytes(const void *cubin) {
  const Elf64_Ehdr *header = cubin;
  size_t sections = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
  size_t segments = header->e_phoff + (size_t)header->e_phnum * header->e_phentsize;
  return sections > segments ? sections : segments;
}

// From sm_90 a kernel's section starts with a kibibyte that is the driver's, and counts against no limit.
int static_shared_in(const void *cubin, const char *kernel) {
  static const char prefix[] = ".nv.shared.";
  const Elf64_Ehdr *header = cubin;
  const Elf64_Shdr *sections = (const Elf64_Shdr *)((const char *)cubin + header->e_shoff);
  size_t reserved = cubin_architecture(cubin) >= 90 ? 1024 : 0;
  for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
    const char *name = (const char *)cubin + sections[header->e_shstrndx].sh_offset + section->sh_name;
    if (strncmp(name, prefix, sizeof prefix - 1) == 0 && strcmp(name + sizeof prefix - 1, kernel) == 0) {
      return section->sh_size > reserved ? (int)(section->sh_size - reserved) : 0;
    }
  }
  return 0;
}

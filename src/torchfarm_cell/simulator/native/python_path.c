// Keeps the simulator's Python side on PYTHONPATH, which scripts often replace, as in `PYTHONPATH=. python train.py`.
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((constructor)) static void restore_python_path(void) {
  if (strncmp(program_invocation_short_name, "python", strlen("python")) != 0) return;
  const char *startup = getenv("TORCHFARM_SIMULATOR_STARTUP");
  const char *path = getenv("PYTHONPATH");
  if (!path) path = "";
  if (!startup || strncmp(path, startup, strlen(startup)) == 0) return;
  size_t size = strlen(startup) + strlen(path) + 2;
  char *joined = malloc(size);
  if (!joined) return;
  snprintf(joined, size, "%s%s%s", startup, *path ? ":" : "", path);
  setenv("PYTHONPATH", joined, 1);
  free(joined);
}

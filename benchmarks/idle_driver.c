// A CUDA driver for one sm_80 that does nothing, so that the caller's own time can be measured.
#include <stdint.h>
#include <string.h>

static int nothing(void) { return 0; }
static int version(int *out) { return *out = 12000, 0; }
static int zero(int *out) { return *out = 0, 0; }
static int handle(uint64_t *out) { return *out = 1, 0; }
static int context_id(void *context, uint64_t *out) { return *out = 1, 0; }
static int not_capturing(void *stream, int *out) { return *out = 0, 0; }
static int name(char *out) { return strcpy(out, "idle GPU"), 0; }

static int attribute(int *out, int which) {
  enum { MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76 };
  *out = which == MULTIPROCESSORS ? 108 : which == MAJOR ? 8 : which == MINOR ? 0 : 163 * 1024;
  return 0;
}

static int allocate(uint64_t *out, size_t size) {
  static uint64_t next = 256;
  *out = next;
  next += (size + 255) / 256 * 256;
  return 0;
}

int cuGetProcAddress_v2(const char *wanted, void **found, int since, uint64_t flags, int *status) {
  static const struct { const char *name; void *function; } answers[] = {
      {"cuDriverGetVersion", version},   {"cuCtxGetCurrent", handle},
      {"cuCtxGetDevice", zero},          {"cuCtxGetId", context_id},
      {"cuDeviceGetName", name},         {"cuDeviceGetAttribute", attribute},
      {"cuPointerGetAttribute", zero},   {"cuMemAlloc", allocate},
      {"cuModuleLoadDataEx", handle},    {"cuModuleGetFunction", handle},
      {"cuStreamIsCapturing", not_capturing},
  };
  *found = nothing;
  for (size_t at = 0; at < sizeof answers / sizeof *answers; ++at)
    if (!strcmp(wanted, answers[at].name)) *found = answers[at].function;
  return 0;
}

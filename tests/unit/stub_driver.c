/* A CUDA driver for the files that `--emit c` writes. GPU memory is host memory, the only kernel
 * that does anything is axpy, and it also stands in for the allocator, so that it sees every leak.
 */

#include <cuda.h>
#include <stdlib.h>
#include <string.h>

long calls_until_failure, live, allocations, last_size, launches;

#define FAILS (--calls_until_failure == 0)
#define UNLESS_IT_FAILS(...) return FAILS ? CUDA_ERROR_OUT_OF_MEMORY : (__VA_ARGS__, CUDA_SUCCESS)
#define AT(address) ((char *)(size_t)(address))

void *counted_calloc(size_t n, size_t size) { return FAILS ? NULL : (live++, calloc(n, size)); }
void *counted_realloc(void *old, size_t size) {
  return FAILS ? NULL : (live += !old, realloc(old, size));
}
void counted_free(void *old) { live -= !!old, free(old); }

static CUdeviceptr fresh(size_t size) {
  live++, allocations++, last_size = size;
  return (size_t)memset(aligned_alloc(256, size + -size % 256), 0xFF, size);
}

static void fill(CUdeviceptr target, unsigned value, size_t width, size_t count) {
  while (count--) memcpy(AT(target) + count * width, &value, width);
}

static void axpy(void **parameters) {
  float *x = *(float **)parameters[0], *y = *(float **)parameters[1], a = *(float *)parameters[2];
  for (long n = 0; n < *(long *)parameters[3]; n++) y[n] += a * x[n];
}

CUresult cuMemAlloc(CUdeviceptr *out, size_t size) { UNLESS_IT_FAILS(*out = fresh(size)); }
CUresult cuMemAllocAsync(CUdeviceptr *out, size_t size, CUstream s) {
  return cuMemAlloc(out, size);
}
CUresult cuMemFree(CUdeviceptr old) { return counted_free(AT(old)), CUDA_SUCCESS; }
CUresult cuMemFreeAsync(CUdeviceptr old, CUstream s) {
  cuMemFree(old);
  UNLESS_IT_FAILS(0);
}
CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t n) {
  UNLESS_IT_FAILS(memcpy(AT(to), from, n));
}
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t n) {
  UNLESS_IT_FAILS(memcpy(to, AT(from), n));
}
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t n, CUstream s) {
  return cuMemcpyDtoH(to, from, n);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t n, CUstream s) {
  return cuMemcpyDtoH(AT(to), from, n);
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char x, size_t n, CUstream s) {
  UNLESS_IT_FAILS(fill(to, x, 1, n));
}
CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short x, size_t n, CUstream s) {
  UNLESS_IT_FAILS(fill(to, x, 2, n));
}
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned x, size_t n, CUstream s) {
  UNLESS_IT_FAILS(fill(to, x, 4, n));
}
CUresult cuStreamSynchronize(CUstream s) { UNLESS_IT_FAILS(0); }
CUresult cuCtxSynchronize(void) { return CUDA_SUCCESS; }
CUresult cuModuleLoadData(CUmodule *out, const void *ptx) {
  UNLESS_IT_FAILS(*out = (CUmodule)AT(fresh(1)));
}
CUresult cuModuleUnload(CUmodule module) { return cuMemFree((size_t)module); }
CUresult cuModuleGetFunction(CUfunction *out, CUmodule m, const char *name) {
  UNLESS_IT_FAILS(*out = (CUfunction)name);
}
CUresult cuFuncSetAttribute(CUfunction f, CUfunction_attribute key, int value) {
  UNLESS_IT_FAILS(0);
}

CUresult cuLaunchKernel(CUfunction name, unsigned x, unsigned y, unsigned z, unsigned u, unsigned v,
                        unsigned w, unsigned shared, CUstream s, void **parameters, void **extra) {
  UNLESS_IT_FAILS(launches++, strcmp((char *)name, "axpy_kernel") ? (void)0 : axpy(parameters));
}

/* Calls the function of two_kernels.mlir, for which `xgpu compile --emit c` has written model.c. */

#include <stdio.h>
#include <stdlib.h>

#define XGPU_DECLARATIONS_ONLY
#include "model.c"

static void must(CUresult result) {
  if (result != CUDA_SUCCESS) {
    fprintf(stderr, "CUDA error %d\n", (int)result);
    exit(1);
  }
}

static void must_succeed(xgpu_status status) {
  if (status.code != XGPU_SUCCESS) {
    fprintf(stderr, "%s: %s\n", status.place, status.message);
    exit(1);
  }
}

int main(int argc, char **argv) {
  const unsigned short one = 0x3C00; /* in f16 */
  int64_t rows = argc > 1 ? atoi(argv[1]) : 48, result_rows = 0;
  CUdevice device;
  CUcontext context;
  CUstream stream;
  must(cuInit(0));
  must(cuDeviceGet(&device, 0));
  must(cuDevicePrimaryCtxRetain(&context, device));
  must(cuCtxSetCurrent(context));
  must(cuStreamCreate(&stream, CU_STREAM_DEFAULT));

  CUdeviceptr x, w, result = 0;
  must(cuMemAlloc(&x, rows * 64 * sizeof one));
  must(cuMemAlloc(&w, 64 * 64 * sizeof one));
  must(cuMemsetD16Async(x, one, rows * 64, stream));
  must(cuMemsetD16Async(w, one, 64 * 64, stream));

  main_program *program;
  must_succeed(main_load(&program));
  must_succeed(main_run(program, stream, x, rows, w, &result, &result_rows));

  unsigned short last;
  must(cuStreamSynchronize(stream));
  must(cuMemcpyDtoH(&last, result + (result_rows * 64 - 1) * sizeof last, sizeof last));
  printf("%d rows, ending in 0x%04X\n", (int)result_rows, last);

  main_unload(program);
  must(cuMemFree(result));
  must(cuMemFree(w));
  must(cuMemFree(x));
  return 0;
}

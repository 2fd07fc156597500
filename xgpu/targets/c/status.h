#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

#ifndef XGPU_STATUS_H
#define XGPU_STATUS_H

typedef enum {
  XGPU_SUCCESS,
  XGPU_ASSERTION_FAILED, /* a cf.assert of the host function */
  XGPU_INVALID_CALL,     /* the function cannot run with these arguments */
  XGPU_OUT_OF_HOST_MEMORY,
  XGPU_CUDA_ERROR
} xgpu_code;

/* Its strings are static, and never null. */
typedef struct {
  xgpu_code code;
  CUresult cuda;       /* the driver's error, for XGPU_CUDA_ERROR */
  const char *place;   /* file:line:column in the source, or empty */
  const char *message; /* the cause, or the driver's function that failed */
} xgpu_status;

#endif

/* ---- The state of one call. The host function only records steps, and `carry_out` runs them. */

#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#ifdef __GNUC__
#define HELPER static inline __attribute__((unused))
#else
#define HELPER static inline
#endif

/* Kernels take the low bytes of a number, which must come first. */
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the host must be little-endian"
#endif

#define LIST(...) ((const int64_t[]){__VA_ARGS__})
#define ARRAY(type)         \
  struct {                  \
    type *at;               \
    size_t count, capacity; \
  }

/* Makes room for one more item at the end of an array. */
#define GROW(call, array) \
  ((array).at = grown(call, (array).at, (array).count, &(array).capacity, sizeof *(array).at))
#define APPEND(call, array, item) (GROW(call, array), (array).at[(array).count++] = (item))

#define CUDA(call, function, ...) check(call, function(__VA_ARGS__), #function)

enum { ALIGNMENT = 256, MAX_DEPTH = 100 };

typedef struct {
  CUmodule module;
  CUfunction kernels[KERNELS + 1];
  CUdeviceptr constants[CONSTANTS + 1];
} loaded_t;

typedef enum {
  UNUSED,
  ARGUMENT,
  CONSTANT,
  RESULT,
  TEMPORARY, /* in the arena, unless it is held when the steps are carried out */
  CARRIED    /* a temporary that earlier steps have left on the device */
} role_t;

typedef struct {
  role_t role;
  CUdeviceptr address;
  int64_t start, size, alignment; /* in bytes; no element of an argument lies before `start` */
  int64_t serial;                 /* unlike its place in the table, it is never used again */
  int64_t offset;                 /* in the arena */
  size_t first_use, last_use;     /* steps, counted from 1 */
  int holds;                      /* how many values need it after the next read */
  bool is_written, is_freed, is_owned;
} buffer_t;

/* A byte of a buffer. Buffer 0 is at the address 0, so that a number is an operand too. */
typedef struct {
  size_t buffer;
  uint64_t bits;
} operand_t;

typedef enum { COPY, FILL, READ, LAUNCH } kind_t;
typedef struct {
  kind_t kind;
  size_t first, count;
  const char *place;
} step_t;
typedef struct {
  int64_t start, size;
} hole_t;

/* What the driver needs to encode a tensor map of an operand. The innermost dimension is first. */
typedef struct {
  size_t operand;
  unsigned rank;
  int64_t options[4];
  cuuint64_t sizes[5], strides[5];
  cuuint32_t box[5];
} tensor_map_t;

typedef struct {
  const loaded_t *loaded;
  CUstream stream;
  ARRAY(buffer_t) buffers;
  ARRAY(size_t) unused_buffers;
  ARRAY(step_t) steps;
  ARRAY(operand_t) operands;
  ARRAY(tensor_map_t) tensor_maps;
  size_t encoded; /* how many of them */
  ARRAY(hole_t) holes;
  ARRAY(void *) pointers;
  CUdeviceptr arena;
  int64_t serials;
  uint64_t read;
  int depth;
  xgpu_status status;
  jmp_buf failed; /* all that a call owns is in here, so a failure may leave any function */
} call_t;

static _Noreturn void fail(call_t *call, xgpu_code code, const char *message) {
  call->status.code = code;
  call->status.message = message;
  longjmp(call->failed, 1);
}

HELPER call_t *at(call_t *call, const char *place) {
  call->status.place = place;
  return call;
}

HELPER void require(call_t *call, bool condition, const char *message) {
  if (!condition) fail(call, XGPU_INVALID_CALL, message);
}

HELPER void assertion(call_t *call, int64_t condition, const char *message) {
  if (!condition) fail(call, XGPU_ASSERTION_FAILED, message);
}

HELPER void check(call_t *call, CUresult result, const char *function) {
  call->status.cuda = result;
  if (result != CUDA_SUCCESS) fail(call, XGPU_CUDA_ERROR, function);
}

HELPER void *grown(call_t *call, void *items, size_t count, size_t *capacity, size_t width) {
  if (count < *capacity) return items;
  items = realloc(items, (2 * count + 16) * width);
  if (!items) fail(call, XGPU_OUT_OF_HOST_MEMORY, "there is no memory for the call's plan");
  *capacity = 2 * count + 16;
  return items;
}

HELPER size_t new_buffer(call_t *call, role_t role, CUdeviceptr address, int64_t size) {
  buffer_t buffer = {.role = role, .address = address, .size = size, .alignment = 1};
  buffer.serial = ++call->serials;
  if (!call->unused_buffers.count) {
    APPEND(call, call->buffers, buffer);
    return call->buffers.count - 1;
  }
  size_t number = call->unused_buffers.at[--call->unused_buffers.count];
  buffer.holds = call->buffers.at[number].holds;
  call->buffers.at[number] = buffer;
  return number;
}

HELPER void begin_step(call_t *call, kind_t kind) {
  step_t step = {kind, call->operands.count, 0, call->status.place};
  APPEND(call, call->steps, step);
}

HELPER void add_operand(call_t *call, size_t buffer, uint64_t bits) {
  operand_t operand = {buffer, bits};
  APPEND(call, call->operands, operand);
  call->steps.at[call->steps.count - 1].count++;
  buffer_t *used = &call->buffers.at[buffer];
  if (!used->first_use) used->first_use = call->steps.count;
  used->last_use = call->steps.count;
}

HELPER void add_number(call_t *call, uint64_t bits) { add_operand(call, 0, bits); }

HELPER void enter(call_t *call) {
  require(call, ++call->depth < MAX_DEPTH, "the calls nest more than 100 deep");
}

/* Runs the body, and then frees all that the call owns, but for the results of a good one. */
static xgpu_status guarded(call_t *call, void (*body)(call_t *, void *), void *arguments) {
  call->status.place = call->status.message = "";
  if (!setjmp(call->failed)) {
    body(call, arguments);
    call->status.place = "";
  }
  if (call->arena) cuMemFreeAsync(call->arena, call->stream);
  for (size_t n = 0; n < call->buffers.count; n++) {
    const buffer_t *buffer = &call->buffers.at[n];
    if (buffer->is_owned && call->status.code) cuMemFreeAsync(buffer->address, call->stream);
  }
  free(call->buffers.at);
  free(call->unused_buffers.at);
  free(call->steps.at);
  free(call->operands.at);
  free(call->tensor_maps.at);
  free(call->holes.at);
  free(call->pointers.at);
  return call->status;
}

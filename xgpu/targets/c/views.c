/* ---- Memrefs: where their elements lie, and the ops that view them anew. */

#define ANY INT64_MIN /* what a type leaves dynamic */

typedef struct {
  size_t buffer;
  int64_t byte, width; /* where it starts in the buffer, and the bytes of an element */
  int rank;
  int64_t offset, sizes[MAX_RANK], strides[MAX_RANK]; /* in elements */
  int64_t box[MAX_RANK];                              /* of a tensor map */
} view_t;

typedef struct {
  int64_t start, stop;
} extent_t;

/* x + y * z, which stays so small that no sum of a few such numbers overflows. */
HELPER int64_t advanced(call_t *call, int64_t x, int64_t y, int64_t z) {
  bool is_small = fabs((double)x) + fabs((double)y * (double)z) < 0x1p57;
  require(call, is_small, "a buffer is larger than any GPU can address");
  return x + y * z;
}

HELPER bool is_empty(view_t view) {
  for (int dim = 0; dim < view.rank; dim++)
    if (!view.sizes[dim]) return true;
  return false;
}

/* The strides that are null or ANY are row-major. */
HELPER view_t laid_out(call_t *call, view_t view, int rank, const int64_t *sizes,
                       const int64_t *strides, int64_t offset) {
  int64_t inner = 1;
  view.rank = rank;
  view.offset = advanced(call, offset, 0, 0);
  for (int dim = rank; dim-- > 0;) {
    require(call, sizes[dim] >= 0, "a size is negative");
    view.sizes[dim] = sizes[dim];
    view.strides[dim] = strides && strides[dim] != ANY ? advanced(call, strides[dim], 0, 0) : inner;
    inner = advanced(call, 0, inner, sizes[dim]);
  }
  return view;
}

HELPER int64_t byte_at(call_t *call, view_t view, int64_t position) {
  return advanced(call, view.byte, position, view.width);
}

/* The bytes of its buffer from the lowest element to the highest. */
HELPER extent_t extent_of(call_t *call, view_t view) {
  int64_t low = view.offset, high = view.offset;
  if (is_empty(view)) return (extent_t){view.byte, view.byte};
  for (int dim = 0; dim < view.rank; dim++) {
    int64_t *end = view.strides[dim] < 0 ? &low : &high;
    *end = advanced(call, *end, view.sizes[dim] - 1, view.strides[dim]);
  }
  return (extent_t){byte_at(call, view, low), byte_at(call, view, high + 1)};
}

/* How many of the last dimensions are row-major. */
HELPER int contiguous_dims(view_t view) {
  int dim = view.rank;
  for (int64_t inner = 1; dim && (view.sizes[dim - 1] == 1 || view.strides[dim - 1] == inner);)
    inner = muli(inner, view.sizes[--dim]);
  return view.rank - dim;
}

HELPER view_t new_view(call_t *call, role_t role, CUdeviceptr address, int64_t width, int rank,
                       const int64_t *sizes, const int64_t *strides, int64_t offset) {
  view_t view = laid_out(call, (view_t){.width = width}, rank, sizes, strides, offset);
  extent_t extent = extent_of(call, view);
  require(call, extent.start >= 0, "a layout puts elements before the start of the buffer");
  require(call, address || role == TEMPORARY || !extent.stop, "a pointer is null");
  view.buffer = new_buffer(call, role, address, extent.stop);
  call->buffers.at[view.buffer].start = extent.start;
  return view;
}

HELPER view_t box(call_t *call, view_t view, const int64_t *starts, const int64_t *sizes,
                  const int64_t *steps) {
  int64_t strides[MAX_RANK] = {0}, offset = view.offset;
  bool is_inside = true;
  for (int dim = 0; dim < view.rank; dim++) {
    int64_t last = advanced(call, starts[dim], maxsi(sizes[dim], 1) - 1, steps[dim]);
    is_inside &= minsi(starts[dim], last) >= 0 && maxsi(starts[dim], last) < view.sizes[dim];
    strides[dim] = advanced(call, 0, steps[dim], view.strides[dim]);
    offset = advanced(call, offset, starts[dim], view.strides[dim]);
  }
  view = laid_out(call, view, view.rank, sizes, strides, offset);
  require(call, is_inside || is_empty(view), "a view is out of bounds");
  return view;
}

HELPER view_t element(call_t *call, view_t view, const int64_t *indices) {
  for (int dim = 0; dim < view.rank; dim++) {
    require(call, indices[dim] >= 0 && indices[dim] < view.sizes[dim], "an index is out of bounds");
    view.offset = advanced(call, view.offset, indices[dim], view.strides[dim]);
  }
  view.rank = 0;
  return view;
}

HELPER view_t permuted(view_t view, int rank, const int64_t *dims) {
  view_t result = view;
  result.rank = rank;
  for (int dim = 0; dim < rank; dim++) {
    result.sizes[dim] = view.sizes[dims[dim]];
    result.strides[dim] = view.strides[dims[dim]];
  }
  return result;
}

/* Null strides are row-major. A stride that is never used may be any. */
HELPER view_t cast(call_t *call, view_t view, int rank, const int64_t *sizes,
                   const int64_t *strides, int64_t offset) {
  bool has_shape = view.rank == rank, has_layout = offset == ANY || offset == view.offset;
  for (int dim = 0; dim < rank && has_shape; dim++) {
    has_shape = sizes[dim] == ANY || sizes[dim] == view.sizes[dim];
    if (strides && strides[dim] != ANY && view.sizes[dim] != 1)
      has_layout &= strides[dim] == view.strides[dim];
  }
  has_layout &= strides || contiguous_dims(view) == rank;
  require(call, has_shape && (has_layout || is_empty(view)),
          "a memref does not fit the type that it is cast to");
  return view;
}

HELPER view_t retyped(call_t *call, view_t view, int64_t shift, int64_t width, int rank,
                      const int64_t *sizes) {
  view.byte = byte_at(call, view, advanced(call, view.offset, shift, 1));
  view.width = width;
  return laid_out(call, view, rank, sizes, NULL, 0);
}

/* Each dimension of the result merges as many of the view's as `groups` says. */
HELPER view_t collapsed(call_t *call, view_t view, int rank, const int64_t *groups) {
  int64_t sizes[MAX_RANK] = {0}, strides[MAX_RANK] = {0};
  for (int group = rank, dim = view.rank; group-- > 0;) {
    sizes[group] = 1;
    strides[group] = view.strides[dim - 1];
    for (int64_t rest = groups[group]; rest > 0; rest--) {
      if (view.sizes[--dim] == 1) continue;
      if (sizes[group] == 1) strides[group] = view.strides[dim];
      bool is_next = view.strides[dim] == advanced(call, 0, sizes[group], strides[group]);
      require(call, is_next || is_empty(view), "dimensions that are merged are not contiguous");
      sizes[group] = advanced(call, 0, sizes[group], view.sizes[dim]);
    }
  }
  return laid_out(call, view, rank, sizes, strides, view.offset);
}

/* Each dimension of the view is split into as many as `groups` says. */
HELPER view_t expanded(call_t *call, view_t view, int rank, const int64_t *sizes,
                       const int64_t *groups) {
  int64_t strides[MAX_RANK] = {0};
  for (int group = view.rank, dim = rank; group-- > 0;) {
    int64_t inner = 1;
    for (int64_t rest = groups[group]; rest > 0; rest--) {
      strides[--dim] = advanced(call, 0, inner, view.strides[group]);
      inner = advanced(call, 0, inner, sizes[dim]);
    }
    require(call, inner == view.sizes[group],
            "a dimension is split into sizes that do not make it up");
  }
  return laid_out(call, view, rank, sizes, view.rank ? strides : NULL, view.offset);
}

HELPER int64_t size_of(call_t *call, view_t view, int64_t dim) {
  require(call, dim >= 0 && dim < view.rank, "a memref has no such dimension");
  return view.sizes[dim];
}

/* It can only be compared, since a temporary has no address yet. */
HELPER int64_t identity_of(call_t *call, view_t view) {
  return addi(muli(call->buffers.at[view.buffer].serial, (int64_t)1 << 40), view.byte);
}

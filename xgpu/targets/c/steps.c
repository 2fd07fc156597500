/* ---- The ops that ask something of the device. They refuse what no device could do. */

HELPER void need_alignment(call_t *call, view_t view, int64_t alignment) {
  buffer_t *buffer = &call->buffers.at[view.buffer];
  if (is_empty(view)) return;
  require(call, alignment <= ALIGNMENT && view.byte % alignment == 0,
          "a view is not aligned as it must be");
  buffer->alignment = maxsi(buffer->alignment, alignment);
}

HELPER void use(call_t *call, view_t view, bool is_written) {
  buffer_t *buffer = &call->buffers.at[view.buffer];
  extent_t extent = extent_of(call, view);
  require(call, !buffer->is_freed, "a buffer is used after it has been freed");
  require(call, !is_written || buffer->role != CONSTANT, "a constant is written");
  require(call, is_empty(view) || (extent.start >= 0 && extent.stop <= buffer->size),
          "a view leaves its buffer");
  buffer->is_written |= is_written;
  need_alignment(call, view, view.width);
}

HELPER view_t allocate(call_t *call, int64_t width, int rank, const int64_t *sizes,
                       const int64_t *strides, int64_t offset) {
  return new_view(call, TEMPORARY, 0, width, rank, sizes, strides, offset);
}

/* The constants are the buffers that follow buffer 0. */
HELPER view_t constant(call_t *call, size_t number, int64_t width, int rank, const int64_t *sizes) {
  return laid_out(call, (view_t){.buffer = 1 + number, .width = width}, rank, sizes, NULL, 0);
}

HELPER void deallocate(call_t *call, view_t view) {
  buffer_t *buffer = &call->buffers.at[view.buffer];
  bool is_temporary = buffer->role == TEMPORARY || buffer->role == CARRIED;
  require(call, is_temporary && !buffer->is_freed,
          "a buffer is freed twice, or was not allocated here");
  buffer->is_freed = true;
}

/* The elements in the dimensions from `first` up to `stop`. */
HELPER int64_t elements_in(view_t view, int first, int stop) {
  int64_t count = 1;
  while (first < stop) count = muli(count, view.sizes[first++]);
  return count;
}

/* Adds where a block of the last dimensions starts. The first `outer` ones count the blocks. */
HELPER void add_block(call_t *call, view_t view, int outer, int64_t block) {
  int64_t position = view.offset;
  while (outer-- > 0) {
    position += block % view.sizes[outer] * view.strides[outer];
    block /= view.sizes[outer];
  }
  add_operand(call, view.buffer, (uint64_t)byte_at(call, view, position));
}

HELPER void copy(call_t *call, view_t source, view_t target) {
  bool is_same = source.buffer == target.buffer && source.byte == target.byte &&
                 source.offset == target.offset;
  bool has_shape = source.rank == target.rank;
  for (int dim = 0; dim < source.rank && has_shape; dim++) {
    has_shape = source.sizes[dim] == target.sizes[dim];
    is_same &= source.strides[dim] == target.strides[dim];
  }
  require(call, has_shape, "a copy's source and target differ in shape");
  if (is_same || is_empty(source)) return;
  extent_t x = extent_of(call, source), y = extent_of(call, target);
  if (source.buffer == target.buffer && x.start < y.stop && y.start < x.stop) {
    view_t between = allocate(call, source.width, source.rank, source.sizes, NULL, 0);
    copy(call, source, between);
    source = between;
  }
  use(call, source, false);
  use(call, target, true);
  int outer = source.rank - (int)minsi(contiguous_dims(source), contiguous_dims(target));
  for (int64_t block = 0; block < elements_in(target, 0, outer); block++) {
    begin_step(call, COPY);
    add_block(call, target, outer, block);
    add_block(call, source, outer, block);
    add_number(call, (uint64_t)(elements_in(target, outer, target.rank) * target.width));
  }
}

HELPER void fill(call_t *call, view_t target, uint64_t bits) {
  if (is_empty(target)) return;
  use(call, target, true);
  int outer = target.rank - contiguous_dims(target);
  for (int64_t block = 0; block < elements_in(target, 0, outer); block++) {
    begin_step(call, FILL);
    add_block(call, target, outer, block);
    add_number(call, bits);
    add_number(call, (uint64_t)target.width);
    add_number(call, (uint64_t)elements_in(target, outer, target.rank));
  }
}

/* Around a load or a call, the buffers that are needed after it are held. */
HELPER void hold(call_t *call, view_t view, int change) {
  call->buffers.at[view.buffer].holds += change;
}

/* Waits for the steps so far, unless the buffer is a constant. */
HELPER uint64_t load(call_t *call, view_t source) {
  const char *place = call->status.place;
  use(call, source, false);
  if (call->buffers.at[source.buffer].role == CONSTANT) {
    const constant_t *known = &constants[source.buffer - 1];
    uint64_t bits = 0, start = (uint64_t)extent_of(call, source).start;
    for (uint64_t n = (uint64_t)source.width; n-- > 0;)
      bits = bits << 8 | (unsigned char)known->pattern[(start + n) % known->pattern_size];
    return bits;
  }
  begin_step(call, READ);
  add_block(call, source, 0, 0);
  add_number(call, (uint64_t)source.width);
  carry_out(call);
  return at(call, place)->read;
}

HELPER void check_cluster(call_t *call, const kernel_t *kernel, const int64_t *grid,
                          const int64_t *cluster) {
  int64_t workgroups = 1;
  for (int n = 0; n < 3; n++) {
    require(call, !kernel->sizes[6] || cluster[n] == kernel->sizes[6 + n],
            "a cluster is not the one that its kernel declares");
    require(call, cluster[n] > 0 && grid[n] % cluster[n] == 0, "a cluster does not divide its grid");
    workgroups *= cluster[n];
  }
  require(call, workgroups <= MAX_CLUSTER, "a cluster has too many workgroups");
}

/* The sizes are the grid, the block, the cluster or else zeros, and the dynamic shared memory.
 * An empty grid is skipped. */
HELPER bool begin_launch(call_t *call, size_t number, bool has_cluster, const int64_t *sizes) {
  static const int64_t limits[] = LAUNCH_LIMITS;
  const kernel_t *kernel = &kernels[number];
  if (!minsi(minsi(sizes[0], sizes[1]), sizes[2])) return false;
  for (int n = 0; n < 6; n++) {
    require(call, sizes[n] > 0 && sizes[n] <= limits[n],
            "a grid or a block is past the chip's limits");
    require(call, !kernel->sizes[n] || sizes[n] == kernel->sizes[n],
            "a grid or a block is not the one that its kernel declares");
  }
  require(call, sizes[3] * sizes[4] * sizes[5] <= limits[3], "a block has too many threads");
  require(call, sizes[9] >= 0 && sizes[9] <= kernel->dynamic_shared_bytes,
          "a launch asks for too much shared memory");
  if (has_cluster || kernel->sizes[6])
    check_cluster(call, kernel, sizes, (has_cluster ? sizes : kernel->sizes) + 6);
  begin_step(call, LAUNCH);
  add_number(call, number);
  for (int n = 0; n < 10; n++) add_number(call, (uint64_t)sizes[n]);
  return true;
}

HELPER void pass_index(call_t *call, int64_t index) {
  require(call, wrap((uint64_t)index, INDEX_BITS) == index, "an index does not fit in 32 bits");
  add_number(call, (uint64_t)index);
}

HELPER void pass_pointer(call_t *call, view_t view, bool is_written, int64_t alignment) {
  use(call, view, is_written);
  need_alignment(call, view, alignment);
  int64_t largest = (extent_of(call, view).stop - view.byte) / view.width;
  for (int dim = 0; dim < view.rank; dim++)
    largest = maxsi(largest, maxsi(view.sizes[dim], absi(view.strides[dim])));
  require(call, INDEX_BITS == 64 || largest < NARROW_ELEMENTS,
          "a buffer is too large for 32-bit indices");
  add_operand(call, view.buffer, (uint64_t)view.byte);
}

/* The view as a row-major array of its own: the caller's, or else a new one. */
HELPER view_t as_result(call_t *call, view_t view, CUdeviceptr given) {
  use(call, view, false);
  const buffer_t *buffer = &call->buffers.at[view.buffer];
  bool is_whole = contiguous_dims(view) == view.rank && !view.byte && !view.offset &&
                  extent_of(call, view).stop == buffer->size;
  if (is_whole && buffer->role == ARGUMENT && given && buffer->address == given) return view;
  if (!is_whole || buffer->role != TEMPORARY) {
    view_t whole = allocate(call, view.width, view.rank, view.sizes, NULL, 0);
    copy(call, view, whole);
    view = whole;
  }
  buffer_t *result = &call->buffers.at[view.buffer];
  result->role = RESULT;
  result->address = given;
  result->is_written = true;
  return view;
}

HELPER void begin_call(call_t *call) {
  require(call, call->loaded != NULL, "the program is not loaded");
  new_buffer(call, CONSTANT, 0, 0);
  for (const constant_t *each = constants; each->pattern; each++)
    new_buffer(call, CONSTANT, call->loaded->constants[each - constants], (int64_t)each->size);
}

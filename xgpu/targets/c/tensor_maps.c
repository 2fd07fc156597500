/* ---- Tensor maps. The host holds one as a view that starts at its first element, and has a box. */

HELPER view_t mapped(call_t *call, view_t view, int rank, const int64_t *box, int64_t swizzle) {
  require(call, view.rank == rank && rank > 0, "a box does not have the rank of its tensor");
  for (int dim = 0; dim < rank; dim++) {
    int64_t stride = view.strides[dim] * view.width;
    require(call, box[dim] >= 1 && box[dim] <= 256, "a side of a box is not between 1 and 256");
    require(call, view.sizes[dim] >= 1 && view.sizes[dim] <= (int64_t)1 << 32,
            "a size of a tensor map is not between 1 and 2^32");
    require(call, dim == rank - 1 || (stride % 16 == 0 && stride >= 0 && stride < (int64_t)1 << 40),
            "a stride of a tensor map is no multiple of 16 bytes below 2^40");
    view.box[dim] = box[dim];
  }
  int64_t row = box[rank - 1] * view.width;
  require(call, contiguous_dims(view) > 0, "the rows of a tensor map are not contiguous");
  require(call, row % 16 == 0 && (!swizzle || row <= swizzle),
          "a row of a box is no multiple of 16 bytes, or is wider than its swizzle");
  view.byte = byte_at(call, view, view.offset);
  view.offset = 0;
  need_alignment(call, view, 16);
  return view;
}

/* The options are the data type, the swizzle, the L2 promotion and the fill. */
HELPER void pass_tensor_map(call_t *call, view_t view, bool is_written, const int64_t *options) {
  tensor_map_t map = {.operand = call->operands.count, .rank = (unsigned)view.rank};
  use(call, view, is_written);
  memcpy(map.options, options, sizeof map.options);
  for (int dim = view.rank, n = 0; dim-- > 0; n++) {
    map.sizes[n] = (cuuint64_t)view.sizes[dim];
    map.strides[n] = (cuuint64_t)(view.strides[dim] * view.width);
    map.box[n] = (cuuint32_t)view.box[dim];
  }
  APPEND(call, call->tensor_maps, map);
  add_operand(call, view.buffer, (uint64_t)view.byte);
}

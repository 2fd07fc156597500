/* ---- All that calls the driver. */

HELPER void fill_memory(call_t *call, CUdeviceptr target, uint64_t bits, size_t width,
                        size_t count) {
  if (width == 1) CUDA(call, cuMemsetD8Async, target, (unsigned char)bits, count, call->stream);
  if (width == 2) CUDA(call, cuMemsetD16Async, target, (unsigned short)bits, count, call->stream);
  if (width == 4) CUDA(call, cuMemsetD32Async, target, (unsigned)bits, count, call->stream);
  if (width != 8) return;
  /* The driver has no fill of 8 bytes, so the first element is doubled until there are enough. */
  fill_memory(call, target, bits, 4, 1);
  fill_memory(call, target + 4, bits >> 32, 4, 1);
  for (size_t done = 8, size = 8 * count; done < size; done *= 2)
    CUDA(call, cuMemcpyDtoDAsync, target + done, target, minui(done, size - done), call->stream);
}

HELPER int64_t multiprocessor_count(call_t *call) {
  CUdevice device = 0;
  int count = 0;
  CUDA(call, cuCtxGetDevice, &device);
  CUDA(call, cuDeviceGetAttribute, &count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  return count;
}

HELPER void encode_map(call_t *call, CUtensorMap *target, const tensor_map_t *map) {
  static const cuuint32_t steps[] = {1, 1, 1, 1, 1};
  void *tensor = (void *)(uintptr_t)call->operands.at[map->operand].bits;
  CUDA(call, cuTensorMapEncodeTiled, target, (CUtensorMapDataType)map->options[0], map->rank,
       tensor, map->sizes, map->strides + 1, map->box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
       (CUtensorMapSwizzle)map->options[1], (CUtensorMapL2promotion)map->options[2],
       (CUtensorMapFloatOOBfill)map->options[3]);
}

/* The operands are the kernel, the sizes that `begin_launch` takes, and then the parameters. */
HELPER void launch(call_t *call, step_t step) {
  enum { SIZES = 11 };
  operand_t *x = call->operands.at + step.first;
  CUfunction kernel = call->loaded->kernels[x[0].bits];
  unsigned n[SIZES];
  for (size_t each = 0; each < SIZES; each++) n[each] = (unsigned)x[each].bits;
  call->pointers.count = 0;
  for (size_t each = SIZES; each < step.count; each++) APPEND(call, call->pointers, &x[each].bits);
#if TENSOR_MAPS
  _Alignas(128) CUtensorMap maps[TENSOR_MAPS];
  for (CUtensorMap *next = maps; call->encoded < call->tensor_maps.count; call->encoded++) {
    const tensor_map_t *map = &call->tensor_maps.at[call->encoded];
    if (map->operand >= step.first + step.count) break;
    encode_map(call, next, map);
    call->pointers.at[map->operand - step.first - SIZES] = next++;
  }
#endif
#if HAS_CLUSTERS
  if (n[7]) {
    CUlaunchAttribute cluster = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                 .value.clusterDim = {n[7], n[8], n[9]}};
    CUlaunchConfig config = {n[1], n[2], n[3], n[4], n[5], n[6], n[10], call->stream, &cluster, 1};
    CUDA(call, cuLaunchKernelEx, &config, kernel, call->pointers.at, NULL);
    return;
  }
#endif
  CUDA(call, cuLaunchKernel, kernel, n[1], n[2], n[3], n[4], n[5], n[6], n[10], call->stream,
       call->pointers.at, NULL);
}

HELPER void run_step(call_t *call, step_t step) {
  operand_t *x = call->operands.at + step.first;
  at(call, step.place);
  for (size_t n = 0; n < step.count; n++) x[n].bits += call->buffers.at[x[n].buffer].address;
  switch (step.kind) {
  case COPY:
    CUDA(call, cuMemcpyDtoDAsync, x[0].bits, x[1].bits, x[2].bits, call->stream);
    break;
  case FILL:
    fill_memory(call, x[0].bits, x[1].bits, x[2].bits, x[3].bits);
    break;
  case READ:
    call->read = 0;
    CUDA(call, cuMemcpyDtoHAsync, &call->read, x[0].bits, x[1].bits, call->stream);
    CUDA(call, cuStreamSynchronize, call->stream);
    break;
  case LAUNCH:
    launch(call, step);
  }
}

HELPER bool is_callers(const buffer_t *buffer) {
  return (buffer->role == ARGUMENT || buffer->role == RESULT) && buffer->address && buffer->size;
}

HELPER void check_callers_arrays(call_t *call) {
  const buffer_t *first = call->buffers.at, *end = first + call->buffers.count;
  for (const buffer_t *x = first; x < end; x++) {
    if (!is_callers(x)) continue;
    require(call, x->address % (uint64_t)x->alignment == 0,
            "a pointer is not aligned as its kernels need");
    for (const buffer_t *y = first; y < end && x->is_written; y++) {
      if (x == y || !is_callers(y)) continue;
      bool is_apart = x->address + (uint64_t)x->size <= y->address + (uint64_t)y->start ||
                      y->address + (uint64_t)y->size <= x->address + (uint64_t)x->start;
      require(call, is_apart, "an array that is written overlaps another");
    }
  }
}

HELPER CUdeviceptr allocated(call_t *call, int64_t size) {
  CUdeviceptr address = 0;
  CUDA(call, cuMemAllocAsync, &address, (size_t)maxsi(size, 1), call->stream);
  return address;
}

HELPER void release(call_t *call, CUdeviceptr *owner) {
  CUdeviceptr address = *owner;
  *owner = 0;
  if (address) CUDA(call, cuMemFreeAsync, address, call->stream);
}

/* Queues the steps so far. Only the temporaries that are held outlive them. */
HELPER void carry_out(call_t *call) {
  check_callers_arrays(call);
  int64_t arena_bytes = plan_arena(call);
  if (arena_bytes) call->arena = allocated(call, arena_bytes);
  for (size_t n = 0; n < call->buffers.count; n++) {
    buffer_t *buffer = &call->buffers.at[n];
    if (is_in_arena(buffer)) {
      buffer->address = call->arena + (uint64_t)buffer->offset;
    } else if (buffer->role == TEMPORARY ? buffer->last_use > 0
                                         : buffer->role == RESULT && !buffer->address) {
      buffer->address = allocated(call, buffer->size);
      buffer->is_owned = true;
      if (buffer->role == TEMPORARY) buffer->role = CARRIED;
    }
  }
  for (size_t n = 0; n < call->steps.count; n++) run_step(call, call->steps.at[n]);
  call->steps.count = call->operands.count = call->tensor_maps.count = call->encoded = 0;
  release(call, &call->arena);
  for (size_t n = 0; n < call->buffers.count; n++) {
    buffer_t *buffer = &call->buffers.at[n];
    if (buffer->holds || (buffer->role != TEMPORARY && buffer->role != CARRIED)) continue;
    bool is_owned = buffer->is_owned;
    buffer->is_owned = false;
    buffer->role = UNUSED;
    if (is_owned) release(call, &buffer->address);
    APPEND(call, call->unused_buffers, n);
  }
}

static void load_module(call_t *call, void *target) {
  loaded_t *loaded = target;
  if (!loaded) fail(call, XGPU_OUT_OF_HOST_MEMORY, "there is no memory for the program");
  if (KERNELS > 0) CUDA(call, cuModuleLoadData, &loaded->module, ptx);
  for (const kernel_t *kernel = kernels; kernel->name; kernel++) {
    CUfunction *function = &loaded->kernels[kernel - kernels];
    CUDA(call, cuModuleGetFunction, function, loaded->module, kernel->name);
    if (kernel->dynamic_shared_bytes)
      CUDA(call, cuFuncSetAttribute, *function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
           kernel->dynamic_shared_bytes);
  }
  for (const constant_t *constant = constants; constant->pattern; constant++) {
    CUdeviceptr address = 0;
    CUDA(call, cuMemAlloc, &address, maxui(constant->size, 1));
    loaded->constants[constant - constants] = address;
    if (constant->pattern_size < constant->size) {
      uint64_t bits = 0;
      memcpy(&bits, constant->pattern, minui(constant->pattern_size, sizeof bits));
      fill_memory(call, address, bits, constant->pattern_size,
                  constant->size / constant->pattern_size);
    } else if (constant->size) {
      CUDA(call, cuMemcpyHtoD, address, constant->pattern, constant->size);
    }
  }
  /* The writes may still be under way, and other streams do not wait for them. */
  if (CONSTANTS > 0) CUDA(call, cuStreamSynchronize, call->stream);
}

static void unload_module(loaded_t *loaded) {
  if (!loaded) return;
  cuCtxSynchronize();
  for (const constant_t *constant = constants; constant->pattern; constant++)
    if (loaded->constants[constant - constants]) cuMemFree(loaded->constants[constant - constants]);
  if (loaded->module) cuModuleUnload(loaded->module);
  free(loaded);
}

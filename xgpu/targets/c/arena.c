/* ---- The arena. A temporary takes the smallest hole that fits, or else what lies past them all.
 */

HELPER int64_t room_for(const buffer_t *buffer) {
  return ceildivsi(maxsi(buffer->size, 1), ALIGNMENT) * ALIGNMENT;
}

HELPER int64_t take_room(call_t *call, int64_t *top, int64_t size) {
  hole_t *holes = call->holes.at, *best = NULL;
  for (size_t n = 0; n < call->holes.count; n++) {
    hole_t hole = holes[n];
    bool is_better =
        !best || hole.size < best->size || (hole.size == best->size && hole.start < best->start);
    if (hole.size >= size && is_better) best = &holes[n];
  }
  if (!best) return (*top = advanced(call, *top, size, 1)) - size;
  int64_t start = best->start;
  *best =
      best->size == size ? holes[--call->holes.count] : (hole_t){start + size, best->size - size};
  return start;
}

HELPER void give_room_back(call_t *call, int64_t *top, hole_t room) {
  for (size_t n = call->holes.count; n-- > 0;) {
    hole_t hole = call->holes.at[n];
    if (hole.start + hole.size != room.start && room.start + room.size != hole.start) continue;
    room = (hole_t){minsi(hole.start, room.start), hole.size + room.size};
    call->holes.at[n] = call->holes.at[--call->holes.count];
  }
  if (room.start + room.size == *top)
    *top = room.start;
  else
    APPEND(call, call->holes, room);
}

HELPER bool is_in_arena(const buffer_t *buffer) {
  return buffer->role == TEMPORARY && !buffer->holds;
}

/* Gives each temporary an offset from its first use to its last, and returns the arena's size. */
HELPER int64_t plan_arena(call_t *call) {
  int64_t top = 0, size = 0;
  for (size_t now = 1; now <= call->steps.count; now++) {
    step_t step = call->steps.at[now - 1];
    for (size_t n = 0; n < step.count; n++) {
      buffer_t *buffer = &call->buffers.at[call->operands.at[step.first + n].buffer];
      if (!is_in_arena(buffer) || buffer->first_use != now) continue;
      buffer->first_use = 0;
      buffer->offset = take_room(call, &top, room_for(buffer));
    }
    size = maxsi(size, top);
    for (size_t n = 0; n < step.count; n++) {
      buffer_t *buffer = &call->buffers.at[call->operands.at[step.first + n].buffer];
      if (!is_in_arena(buffer) || buffer->last_use != now) continue;
      buffer->last_use = 0;
      give_room_back(call, &top, (hole_t){buffer->offset, room_for(buffer)});
    }
  }
  return size;
}

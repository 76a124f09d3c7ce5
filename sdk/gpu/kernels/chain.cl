/* A chain's loads and its store. A step is a constant, so only its own arithmetic remains in a built kernel. */

#define GROUP (PARAMETER(P_FIRST_GROUP) + GROUP_IN_LAUNCH)
#define THREADS CONSTANT(C_THREADS)
#define ACROSS CONSTANT(C_ACROSS)
#define ALONG (THREADS / ACROSS)
#define ROWS CONSTANT(C_ROWS)
#define VECTORS CONSTANT(C_VECTORS)
#define KIND CONSTANT(C_KIND)
#define HAS_FLAG(flag) ((CONSTANT(C_FLAGS) & (flag)) != 0)
#define TYPE_OF(chain) STEP_TYPE(TARGET(chain))

/* A number from 0 to 2^31 - 1, over the divisor in the parameters at `at`. */
FUNCTION int quotient(CONTEXT int number, int at) {
  return INT((MULTIPLY_HIGH(UINT(number), UINT(PARAMETER(at + 1))) + UINT(number)) >> PARAMETER(at + 2));
}

FUNCTION int offset_in_group(CONTEXT int head, int axes, int step, int group, int coordinate) {
  int rank = HEAD_RANK(head, 0) + HEAD_RANK(head, 1) + HEAD_RANK(head, 2), count = HEAD_RANK(head, group), offset = 0;
  int first = (group > 0 ? HEAD_RANK(head, 0) : 0) + (group > 1 ? HEAD_RANK(head, 1) : 0);
  UNROLL
  for (int done = 0; done < count; done++) {
    int axis = first + count - 1 - done, outer = axis > first ? quotient(WITH coordinate, axes + 3 * axis) : 0;
    int index = axis > first ? coordinate - outer * PARAMETER(axes + 3 * axis) : coordinate;
    if (STEP_HAS_BLOCKS(step) != 0)
      index = quotient(WITH index, STEP_PARAMETERS(step) + 1 + rank + 3 * axis);
    offset += done == 0 && STEP_UNIT_GROUP(step) == group ? index : index * PARAMETER(STEP_PARAMETERS(step) + 1 + axis);
    coordinate = outer;
  }
  return STEP_MOVES(step, group) != 0 ? offset : 0;
}

FUNCTION int place_of(CONTEXT int head, int axes, int step, int batch, int row, int column) {
  return PARAMETER(STEP_PARAMETERS(step)) + offset_in_group(WITH head, axes, step, 0, batch) +
         offset_in_group(WITH head, axes, step, 1, row) + offset_in_group(WITH head, axes, step, 2, column);
}

FUNCTION float largest_of(float a, float b) {
  return is_nan(a) ? a : is_nan(b) ? b : MAX(a, b);
}

FUNCTION float smallest_of(float a, float b) {
  return is_nan(a) ? a : is_nan(b) ? b : MIN(a, b);
}

FUNCTION float truth(bool holds) {
  return holds ? 1.0f : 0.0f;
}

FUNCTION uint load(CONTEXT const int head, const int axes, const int step, const int batch, const int row,
                   const int column, const int part) {
  int at = place_of(WITH head, axes, step, batch, row, column);
  return STEP_SLOT(step) == SLOT_OF_INDEX ? UINT(at) : load_element(WITH STEP_TYPE(step), STEP_SLOT(step), at, part);
}

FUNCTION void store(CONTEXT int batch, int row, int column, int part, uint value) {
  int at = place_of(WITH HEAD(RESULT), P_AXES(RESULT), TARGET(RESULT), batch, row, column);
  store_element(WITH TYPE_OF(RESULT), at, part, value);
}

/* The ops that keep every bit: integer arithmetic, and those that pick or place elements by index. Tensors are
 * [outer, axis, inner]. The left operand is the data, the right one the indices, and the third a scatter's updates. */

#define OPERATION CONSTANT(C_OPERATION)
#define LENGTH PARAMETER(P_DEPTH) /* of the data's axis */
#define IS_WHOLE is_whole_type(TYPE_OF(LEFT))

/* -1 for an index that is out of range. */
FUNCTION int checked_index(CONTEXT wide index) {
  int low = INT(index);
  if (WIDE(low) == index && low >= -LENGTH && low < LENGTH)
    return low < 0 ? low + LENGTH : low;
  report_index(WITH index, LENGTH);
  return -1;
}

FUNCTION void gather(CONTEXT int outer, int place, int inner) {
  int index = checked_index(WITH KIND == INDEX_GATHER ? WHOLE(RIGHT, 0, place, 0) : WHOLE(RIGHT, outer, place, inner));
  UNROLL
  for (int part = 0; part < (TYPE_OF(RESULT) == GRAFT_S64 ? 2 : 1); part++)
    store(WITH outer, place, inner, part, index < 0 ? 0u : CHAIN(LEFT, outer, index, inner, part, 0u));
}

/* A value of the data's type in 64 bits: a whole number, or the bits of an f32. */
#define ELEMENT(chain, outer, place, inner)                                                                            \
  (IS_WHOLE ? WHOLE(chain, outer, place, inner) : WIDE(CHAIN(chain, outer, place, inner, 0, 0u)))

FUNCTION void store_combined(CONTEXT int outer, int place, int inner, wide value) {
  if (IS_WHOLE)
    store_whole(WITH outer, place, inner, value);
  else
    store(WITH outer, place, inner, 0, UINT(value));
}

FUNCTION wide combine(wide a, wide b) {
  int fold = OPERATION == SDK_WHOLE_ADD        ? IR_SUM
             : OPERATION == SDK_WHOLE_MULTIPLY ? IR_PRODUCT
             : OPERATION == SDK_WHOLE_MAXIMUM  ? IR_MAXIMUM
                                               : IR_MINIMUM;
  if (OPERATION == SDK_WHOLE_SAME)
    return b;
  return IS_WHOLE ? whole_result(OPERATION, a, b)
                  : WIDE(AS_BITS(fold_pair(fold, AS_FLOAT(UINT(a)), AS_FLOAT(UINT(b)))));
}

/* Each element looks through its line's updates, which keeps their order. */
FUNCTION void scatter(CONTEXT int outer, int place, int inner) {
  wide value = ELEMENT(LEFT, outer, place, inner);
  for (int i = 0; i < PARAMETER(P_EXTRA); i++)
    if (checked_index(WITH WHOLE(RIGHT, outer, i, inner)) == place)
      value = combine(value, ELEMENT(THIRD, outer, i, inner));
  store_combined(WITH outer, place, inner, value);
}

/* A scatter that replaces, into a result that has the data already. The left operand is the updates here. */
FUNCTION void place_updates(CONTEXT int outer, int inner) {
  for (int i = 0; i < PARAMETER(P_EXTRA); i++) {
    int index = checked_index(WITH WHOLE(RIGHT, outer, i, inner));
    for (int part = 0; index >= 0 && part < (TYPE_OF(RESULT) == GRAFT_S64 ? 2 : 1); part++)
      store(WITH outer, index, inner, part, CHAIN(LEFT, outer, i, inner, part, 0u));
  }
}

FUNCTION void run_kernel(ONLY_CONTEXT) {
  int element = GROUP * THREADS + THREAD, line = quotient(WITH element, P_COLUMNS),
      outer = quotient(WITH line, P_ROW_TILES);
  int inner = element - line * PARAMETER(P_COLUMNS), place = line - outer * PARAMETER(P_ROW_TILES);
  if (outer >= PARAMETER(P_BATCH))
    return;
  if (KIND == INDEX_ARITHMETIC)
    store_whole(WITH 0, 0, inner,
                whole_result(OPERATION, WHOLE(LEFT, 0, 0, inner),
                             OPERATION == SDK_WHOLE_SAME ? WIDE(0) : WHOLE(RIGHT, 0, 0, inner)));
  else if (KIND == INDEX_SCATTER)
    scatter(WITH outer, place, inner);
  else if (KIND == INDEX_PLACE)
    place_updates(WITH outer, inner);
  else
    gather(WITH outer, place, inner);
}

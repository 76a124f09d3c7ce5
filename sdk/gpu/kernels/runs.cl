/* The steps of a chain for a run of neighbours at once, which share their address arithmetic and their loads. */

STRUCT(run, uint at[LANES];)

#define EACH(index, count)                                                                                             \
  UNROLL                                                                                                               \
  for (int index = 0; index < (count); index++)
#define EACH_LANE EACH (lane, LANES)
#define MODE(slot) (CONSTANT(C_MODES) >> 2 * (slot)&3)
#define GOES_DOWN(head) (HEAD_FETCH(head) == FETCH_COLUMNS ? 1 : 0)

FUNCTION run run_of(uint value) {
  run values;
  EACH_LANE
    values.at[lane] = value;
  return values;
}

FUNCTION int bits_of(int dtype) {
  return IS_WORD(dtype) ? 32 : IS_HALF_WORD(dtype) ? 16 : IS_TYPE(dtype, GRAFT_S4) || IS_TYPE(dtype, GRAFT_U4) ? 4 : 8;
}

/* `count` elements that are aligned to their size, which is at most VECTOR_BYTES. */
FUNCTION quad load_vector(CONTEXT int bits, int count, int slot, int at) {
  int number = INT(UINT(at) / UINT(count));
  if (bits * count == 128)
    return LOAD_128(slot, number);
  if (bits * count == 64)
    return QUAD(LOAD_64(slot, number), 0u, 0u);
  return QUAD(bits * count == 32 ? LOAD_32(slot, number) : LOAD_16(slot, number), 0u, 0u, 0u);
}

FUNCTION uint code_in(quad words, int bits, int number) {
  int word = number * bits >> 5;
  return (word == 0   ? words.x
          : word == 1 ? words.y
          : word == 2 ? words.z
                      : words.w) >>
             (number * bits & 31) &
         0xffffffffu >> (32 - bits);
}

/* One for each mode, which ends its name. */
#define LOAD_RUN(mode)                                                                                                 \
  FUNCTION run EXPAND_AND_JOIN(load_run_, mode)(CONTEXT const int head, const int axes, const int step,                \
                                                const int batch, const int row, const int column, const int part)

LOAD_RUN(MODE_SCATTERED) {
  run values;
  EACH_LANE
    values.at[lane] =
        load(WITH head, axes, step, batch, row + lane * GOES_DOWN(head), column + lane * (1 - GOES_DOWN(head)), part);
  return values;
}

LOAD_RUN(MODE_SAME) {
  return run_of(load(WITH head, axes, step, batch, row, column, part));
}

LOAD_RUN(MODE_ADJACENT) {
  int at = place_of(WITH head, axes, step, batch, row, column);
  run values;
  EACH_LANE
    values.at[lane] = load_element(WITH STEP_TYPE(step), STEP_SLOT(step), at + lane, part);
  return values;
}

LOAD_RUN(MODE_ALIGNED) {
  int at = place_of(WITH head, axes, step, batch, row, column), bits = bits_of(STEP_TYPE(step)),
      count = min(128 / bits, LANES);
  quad words = QUAD(0u, 0u, 0u, 0u);
  run values;
  EACH_LANE {
    if (lane % count == 0)
      words = load_vector(WITH bits, count, STEP_SLOT(step), at + lane);
    values.at[lane] = decode(STEP_TYPE(step), code_in(words, bits, lane % count));
  }
  return values;
}

FUNCTION run keep_run(CONTEXT const run a, const run b, const run c, const run d, const run e, const run f) {
  run values;
  EACH_LANE
    values.at[lane] = keep(WITH a.at[lane], b.at[lane], c.at[lane], d.at[lane], e.at[lane], f.at[lane]);
  return values;
}

FUNCTION void store_vector(CONTEXT int bits, int number, quad words) {
  if (bits == 128)
    STORE_128(number, words);
  else if (bits == 64)
    STORE_64(number, words.xy);
  else
    STORE_32(number, words.x);
}

FUNCTION void store_run(CONTEXT int batch, int row, int column, run values) {
  int bits = bits_of(TYPE_OF(RESULT)), count = min(128 / bits, LANES);
  int at = place_of(WITH HEAD(RESULT), P_AXES(RESULT), TARGET(RESULT), batch, row, column);
  quad words = QUAD(0u, 0u, 0u, 0u);
  EACH_LANE {
    int word = lane % count * bits >> 5;
    uint code = encode(TYPE_OF(RESULT), values.at[lane]) << (lane * bits & 31);
    words = lane % count == 0 ? QUAD(0u, 0u, 0u, 0u) : words;
    words |= QUAD(word == 0 ? code : 0u, word == 1 ? code : 0u, word == 2 ? code : 0u, word == 3 ? code : 0u);
    if (MODE(0) == MODE_ADJACENT)
      store_element(WITH TYPE_OF(RESULT), at + lane, 0, values.at[lane]);
    else if (MODE(0) != MODE_ALIGNED)
      store(WITH batch, row, column + lane, 0, values.at[lane]);
    else if (lane % count == count - 1)
      store_vector(WITH bits * count, INT(UINT(at) / UINT(count)) + lane / count, words);
  }
}

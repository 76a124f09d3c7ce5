/* TopK and Cumulate. Tensors are [outer, axis, inner], and the left operand is the data. A long line is cut into pieces
 * of P_SPLIT, and takes several launches: the right operand, if any, is from an earlier one.
 *
 * INDEX_GATHER picks the best of each piece, and INDEX_TOP merges its sorted runs. INDEX_ARITHMETIC gives the total of
 * each piece, and INDEX_CUMULATE its running totals. */

#define OPERATION CONSTANT(C_OPERATION)
#define LENGTH PARAMETER(P_DEPTH)
#define PIECE PARAMETER(P_SPLIT)
#define HAS_EARLIER (HEAD_LENGTH(HEAD(RIGHT)) != 0)

/* ---- TopK. Its candidates are places in the data: those in the right operand, or else all. ---- */

#define CANDIDATE(number) (HAS_EARLIER ? INT(CHAIN(RIGHT, outer, number, inner, 0, 0u)) : (number))
#define KEY_BITS (TYPE_OF(LEFT) == GRAFT_S64 ? 64 : 32)
#define DIGIT_BITS 22 /* which a float holds exactly */

/* The better element has the larger key. NaN counts as the largest, and both zeros are equal. */
FUNCTION uwide key_at(CONTEXT int outer, int place, int inner) {
  uint bits = CHAIN(LEFT, outer, place, inner, 0, 0u), size = bits & 0x7fffffffu;
  uint flip = HAS_FLAG(FLAG_LARGEST) ? 0u : 0xffffffffu;
  if (TYPE_OF(LEFT) == GRAFT_S64)
    return UWIDE(CHAIN(LEFT, outer, place, inner, 1, 0u) ^ 0x80000000u ^ flip) << 32 | UWIDE(bits ^ flip);
  if (TYPE_OF(LEFT) != GRAFT_S32)
    bits = size > 0x7f800000u ? 0x7fffffffu : bits == size ? size : 0u - size;
  return UWIDE(bits ^ 0x80000000u ^ flip);
}

FUNCTION bool comes_before(uwide key, int place, uwide other_key, int other_place) {
  return key == other_key ? place < other_place : key > other_key;
}

/* Whether a thread has the largest of the numbers that the threads of its line still offer. All call it. */
FUNCTION bool stays_ahead(CONTEXT bool is_ahead, uwide number, int bits) {
  UNROLL
  for (int shift = (bits - 1) / DIGIT_BITS * DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
    float digit = is_ahead ? FLOAT(UINT(number >> shift) & ((1u << DIGIT_BITS) - 1u)) : -1.0f;
    float largest = fold_line(WITH IR_MAXIMUM, digit);
    is_ahead = is_ahead && digit == largest;
  }
  return is_ahead;
}

/* ALONG threads share a piece. Candidates are in the order of their places, so the first of equals wins. */
FUNCTION void pick_best(CONTEXT int outer, int piece, int inner) {
  int first = piece * PIECE, count = outer < PARAMETER(P_BATCH) ? min(PIECE, LENGTH - first) : 0, best = -1;
  uwide best_key = UWIDE(0);
  for (int i = THREAD_ALONG; i < count; i += ALONG) {
    uwide key = key_at(WITH outer, CANDIDATE(first + i), inner);
    if (best < 0 || key > best_key) {
      best_key = key;
      best = i;
    }
  }
  bool is_best = stays_ahead(WITH best >= 0, best_key, KEY_BITS);
  if (stays_ahead(WITH is_best, UWIDE(count - best), DIGIT_BITS))
    store_whole(WITH outer, piece, inner, WIDE(CANDIDATE(first + best)));
}

/* How many of a sorted run come before an element. */
FUNCTION int count_before(CONTEXT int outer, int first, int count, int inner, uwide key, int place) {
  if (!HAS_EARLIER)
    return comes_before(key_at(WITH outer, first, inner), first, key, place) ? 1 : 0;
  int low = 0;
  while (low < count) {
    int middle = low + (count - low) / 2, other = CANDIDATE(first + middle);
    if (comes_before(key_at(WITH outer, other, inner), other, key, place))
      low = middle + 1;
    else
      count = middle;
  }
  return low;
}

/* A piece has runs of P_ROWS, and keeps its best P_EXTRA. A candidate's rank is the number of those before it. */
FUNCTION void merge_runs(CONTEXT int outer, int number, int inner) {
  int run = PARAMETER(P_ROWS), kept = PARAMETER(P_EXTRA), piece = number / PIECE, place = CANDIDATE(number);
  int first = piece * PIECE, end = first + min(PIECE, LENGTH - first), rank = HAS_EARLIER ? number % run : 0;
  int own = number - rank;
  uwide key = key_at(WITH outer, place, inner);
  for (; first < end && rank < kept; first += min(run, end - first))
    if (first != own)
      rank += count_before(WITH outer, first, min(min(run, end - first), kept - rank), inner, key, place);
  if (rank < kept)
    store_whole(WITH outer, piece * kept + rank, inner, WIDE(place));
}

/* ---- Cumulate. A total has 64 bits: a whole number with FLAG_EXACT, or else the bits of an f32. A product keeps its
 * exponent apart in the high word, as that of a piece may overflow where the line's does not. ---- */

#define IS_SCALED (!HAS_FLAG(FLAG_EXACT) && OPERATION == SDK_WHOLE_MULTIPLY)
#define IS_TOTAL(chain) (HAS_FLAG(FLAG_EXACT) || TYPE_OF(chain) == GRAFT_S64)
#define FARTHEST_EXPONENT (1 << 29)

FUNCTION wide total_of(float x, int exponent) {
  uint bits = AS_BITS(x), size = bits & 0x7fffffffu;
  bool is_scaled = IS_SCALED && size != 0u && size < 0x7f800000u;
  if (!is_scaled)
    return WIDE(bits);
  uint normal = size < 0x800000u ? AS_BITS(FLOAT(size)) : size;
  exponent += INT(normal >> 23) - (size < 0x800000u ? 127 + 149 : 127);
  exponent = max(min(exponent, FARTHEST_EXPONENT), -FARTHEST_EXPONENT);
  return WIDE(UWIDE(UINT(exponent)) << 32 | UWIDE((bits & 0x80000000u) | 0x3f800000u | (normal & 0x7fffffu)));
}

FUNCTION wide combine_totals(wide a, wide b) {
  float x = AS_FLOAT(UINT(a)), y = AS_FLOAT(UINT(b));
  if (HAS_FLAG(FLAG_EXACT))
    return whole_result(OPERATION, a, b);
  return total_of(IS_SCALED ? x * y : x + y, INT(a >> 32) + INT(b >> 32));
}

FUNCTION wide term_at(CONTEXT int outer, int place, int inner) {
  return IS_TOTAL(LEFT) ? WHOLE(LEFT, outer, place, inner) : total_of(VALUE(LEFT, outer, place, inner), 0);
}

FUNCTION void store_total(CONTEXT int outer, int place, int inner, wide total) {
  float x = AS_FLOAT(UINT(total));
  if (IS_TOTAL(RESULT))
    store_whole(WITH outer, place, inner, total);
  else
    store(WITH outer, place, inner, 0, AS_BITS(IS_SCALED ? scale_by(x, max(min(INT(total >> 32), 252), -252)) : x));
}

/* The right operand has the running totals of the pieces. A piece's own total stays apart, and so rounds less. */
FUNCTION void cumulate(CONTEXT int outer, int piece, int inner) {
  int first = piece * PIECE, end = first + min(PIECE, LENGTH - first);
  bool continues = HAS_EARLIER && piece > 0;
  wide before = continues ? WHOLE(RIGHT, outer, piece - 1, inner) : WIDE(0), total = WIDE(0);
  for (int place = first; place < end; place++) {
    wide term = term_at(WITH outer, place, inner);
    total = place > first ? combine_totals(total, term) : term;
    if (KIND == INDEX_CUMULATE)
      store_total(WITH outer, place, inner, continues ? combine_totals(before, total) : total);
  }
  if (KIND == INDEX_ARITHMETIC)
    store_total(WITH outer, piece, inner, total);
}

FUNCTION void run_kernel(ONLY_CONTEXT) {
  int task = GROUP * ACROSS + THREAD_ACROSS, line = quotient(WITH task, P_COLUMNS),
      outer = quotient(WITH line, P_ROW_TILES);
  int inner = task - line * PARAMETER(P_COLUMNS), number = line - outer * PARAMETER(P_ROW_TILES);
  if (KIND == INDEX_GATHER)
    pick_best(WITH outer, number, inner);
  else if (KIND == INDEX_TOP && outer < PARAMETER(P_BATCH))
    merge_runs(WITH outer, number, inner);
  else if (outer < PARAMETER(P_BATCH))
    cumulate(WITH outer, number, inner);
}

/* A product of a few rows, whose time goes into reading the right operand. A thread reads that a run at a time, and
 * has the sums of ROWS rows and VECTORS columns. ALONG threads share those, and the depth may be split as in
 * product.cl. Sums of whole numbers are kept as integers. */

#define BY_DEPTH (GOES_DOWN(HEAD(RIGHT)) != 0)
#define SUMS (ROWS * VECTORS)

FUNCTION uint add_term(uint total, float term) {
  return HAS_FLAG(FLAG_EXACT) ? total + UINT(INT(term)) : AS_BITS(AS_FLOAT(total) + term);
}

/* A whole number in two parts, each of which f32 holds, and their sums too. */
FUNCTION float part_of(uint total, bool is_carried) {
  return HAS_FLAG(FLAG_EXACT) ? FLOAT(INT(is_carried ? total & ~255u : total & 255u)) : AS_FLOAT(total);
}

FUNCTION void finish_sum(CONTEXT int plane, int number, int left, float total, float carried) {
  int row = number / VECTORS, column = left + number % VECTORS;
  if (column >= PARAMETER(P_COLUMNS))
    return;
  if (HAS_FLAG(FLAG_TWO_PLANES))
    finish(WITH plane + PARAMETER(P_EXTRA), row, column, carried);
  else if (HAS_FLAG(FLAG_EXACT))
    total = EXACT_SUM(total, carried);
  finish(WITH plane, row, column, total);
}

/* The threads of a line leave their sums in shared memory, or one of each sub-group does. Then the first SUMS of them
 * each add up one. */
#define SHARED_SUM(number, sharer) SHARED(((number) * (ALONG + 1) + (sharer)) * ACROSS + THREAD_ACROSS)

FUNCTION void share_sum(CONTEXT int number, float value) {
#ifdef SUBGROUP_SUM
  if (ACROSS == 1) {
    value = SUBGROUP_SUM(value);
    if (SUBGROUP_LANE == 0)
      SHARED_SUM(number, SUBGROUP) = value;
    return;
  }
#endif
  SHARED_SUM(number, THREAD_ALONG) = value;
}

FUNCTION float shared_total(ONLY_CONTEXT) {
  int sharers = ALONG;
  float total = 0.0f;
#ifdef SUBGROUP_SUM
  sharers = ACROSS == 1 ? SUBGROUP_COUNT : ALONG;
#endif
  BARRIER();
  for (int sharer = 0; sharer < (THREAD_ALONG < SUMS ? sharers : 0); sharer++)
    total += SHARED_SUM(THREAD_ALONG, sharer);
  BARRIER();
  return total;
}

FUNCTION void run_kernel(ONLY_CONTEXT) {
  int plane = quotient(WITH GROUP, P_COLUMN_TILES);
  int left = ((GROUP - plane * PARAMETER(P_COLUMN_TILES)) * ACROSS + THREAD_ACROSS) * VECTORS;
  int part = quotient(WITH plane, P_BATCH), batch = plane - part * PARAMETER(P_BATCH);
  int first = part * PARAMETER(P_SPLIT), step = BY_DEPTH ? LANES : 1, last = PARAMETER(P_COLUMNS) - 1;
  int end = min(first + PARAMETER(P_SPLIT), PARAMETER(P_DEPTH));
  uint totals[SUMS];
  EACH (n, SUMS)
    totals[n] = 0u;
  for (int k = first + (ALONG > 1 ? THREAD_ALONG * step : 0); k < end; k += ALONG * step) {
    run lefts[ROWS], weights = run_of(0u);
    EACH (i, ROWS)
      lefts[i] = BY_DEPTH ? VALUES(LEFT, batch, i, k) : run_of(CHAIN(LEFT, batch, i, k, 0, 0u));
    EACH (v, VECTORS) {
      if (BY_DEPTH || v == 0)
        weights = VALUES(RIGHT, batch, k, min(left + v, BY_DEPTH ? last : last + 1 - LANES));
      EACH (i, ROWS) {
        float term = AS_FLOAT(lefts[i].at[0]) * AS_FLOAT(weights.at[BY_DEPTH ? 0 : v % LANES]);
        EACH (lane, BY_DEPTH ? LANES - 1 : 0)
          term = FMA(AS_FLOAT(lefts[i].at[lane + 1]), AS_FLOAT(weights.at[lane + 1]), term);
        totals[i * VECTORS + v] = add_term(totals[i * VECTORS + v], term);
      }
    }
  }
  if (ALONG == 1) {
    ROLLED
    for (int number = 0; number < SUMS; number++) {
      finish_sum(WITH plane, number, left, part_of(totals[0], false), part_of(totals[0], true));
      EACH (n, SUMS - 1)
        totals[n] = totals[n + 1];
    }
    return;
  }
  float carried = 0.0f;
  if (HAS_FLAG(FLAG_EXACT)) {
    EACH (n, SUMS)
      share_sum(WITH n, part_of(totals[n], true));
    carried = shared_total(ALONE);
  }
  EACH (n, SUMS)
    share_sum(WITH n, part_of(totals[n], false));
  float total = shared_total(ALONE);
  if (THREAD_ALONG < SUMS)
    finish_sum(WITH plane, THREAD_ALONG, left, total, carried);
}

/* Folds the right operand along its depth: a reduction or, times ROWS rows of a left one, a matrix-vector product. The
 * depth may be split as in product.cl. */

FUNCTION void run_kernel(ONLY_CONTEXT) {
  int plane = quotient(WITH GROUP, P_COLUMN_TILES),
      column = (GROUP - plane * PARAMETER(P_COLUMN_TILES)) * ACROSS + THREAD_ACROSS;
  int part = quotient(WITH plane, P_BATCH), batch = plane - part * PARAMETER(P_BATCH),
      first = part * PARAMETER(P_SPLIT);
  int end = column < PARAMETER(P_COLUMNS) ? min(first + PARAMETER(P_SPLIT), PARAMETER(P_DEPTH)) : 0;
  float totals[ROWS], carries[ROWS];
  UNROLL
  for (int i = 0; i < ROWS; i++) {
    totals[i] = neutral(KIND);
    carries[i] = 0.0f;
  }
  for (int k = first + THREAD_ALONG; k < end; k += ALONG) {
    int row = stored_row(WITH HEAD(RIGHT), k, column);
    float value = 0.0f;
    if (IN_MEMORY(RIGHT, row))
      value = VALUE(RIGHT, batch, row, stored_column(WITH HEAD(RIGHT), column));
    UNROLL
    for (int i = 0; i < ROWS; i++) {
      float term = HAS_FLAG(FLAG_HAS_LEFT) ? VALUE(LEFT, batch, i, k) * value : value;
      if (HAS_FLAG(FLAG_EXACT)) {
        carries[i] += CARRIED(term);
        term = EXACT_SUM(term, -CARRIED(term));
      }
      totals[i] = fold_pair(KIND, totals[i], term);
    }
  }
  ROLLED
  for (int row = 0; row < ROWS; row++) {
    float total = totals[0], carried = carries[0];
    UNROLL
    for (int i = 1; i < ROWS; i++) {
      total = i == row ? totals[i] : total;
      carried = i == row ? carries[i] : carried;
    }
    total = fold_line(WITH KIND, total);
    if (HAS_FLAG(FLAG_EXACT))
      carried = fold_line(WITH IR_SUM, carried);
    if (THREAD_ALONG == 0 && column < PARAMETER(P_COLUMNS)) {
      if (HAS_FLAG(FLAG_TWO_PLANES))
        finish(WITH plane + PARAMETER(P_EXTRA), row, column, carried);
      else if (HAS_FLAG(FLAG_EXACT))
        total = EXACT_SUM(total, carried);
      finish(WITH plane, row, column, total);
    }
  }
}

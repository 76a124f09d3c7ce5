/* Folds the right operand along its depth: a reduction or, times ROWS rows of a left one, a matrix-vector product. The
 * depth may be split as in product.cl. */

FUNCTION void run_kernel(ONLY_CONTEXT) {
  int plane = quotient(WITH GROUP, P_COLUMN_TILES),
      column = (GROUP - plane * PARAMETER(P_COLUMN_TILES)) * ACROSS + THREAD_ACROSS;
  int part = quotient(WITH plane, P_BATCH), batch = plane - part * PARAMETER(P_BATCH),
      first = part * PARAMETER(P_SPLIT);
  int end = column < PARAMETER(P_COLUMNS) ? min(first + PARAMETER(P_SPLIT), PARAMETER(P_DEPTH)) : 0;
  float totals[ROWS];
  UNROLL
  for (int i = 0; i < ROWS; i++)
    totals[i] = neutral(KIND);
  for (int k = first + THREAD_ALONG; k < end; k += ALONG) {
    int row = stored_row(WITH HEAD(RIGHT), k, column);
    float value = 0.0f;
    if (IN_MEMORY(RIGHT, row))
      value = VALUE(RIGHT, batch, row, stored_column(WITH HEAD(RIGHT), column));
    UNROLL
    for (int i = 0; i < ROWS; i++)
      totals[i] = fold_pair(KIND, totals[i], HAS_FLAG(FLAG_HAS_LEFT) ? VALUE(LEFT, batch, i, k) * value : value);
  }
  ROLLED
  for (int row = 0; row < ROWS; row++) {
    float total = totals[0];
    UNROLL
    for (int i = 1; i < ROWS; i++)
      total = i == row ? totals[i] : total;
    total = fold_line(WITH KIND, total);
    if (THREAD_ALONG == 0 && column < PARAMETER(P_COLUMNS))
      finish(WITH plane, row, column, total);
  }
}

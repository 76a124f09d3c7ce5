/* Softmax and normalisation. ALONG threads share a row, and pass over it once for each statistic. Where it fits, they
 * read it from memory once, and keep it in shared memory. */

#define EACH_ELEMENT for (int column = THREAD_ALONG; column < end; column += ALONG)
#define KEPT(column) (THREADS + THREAD_ACROSS * CONSTANT(C_DEPTH) + (column))
#define ELEMENT (HAS_FLAG(FLAG_KEEPS_ROWS) ? SHARED(KEPT(column)) : VALUE(LEFT, 0, row, column))

FUNCTION void keep_row(CONTEXT int row, int end) {
  if (HAS_RUNS(LEFT)) {
    for (int column = THREAD_ALONG * LANES; column < end; column += ALONG * LANES) {
      run values = VALUES(LEFT, 0, row, column);
      SET_SHARED_VECTOR(KEPT(column), VECTOR_OF(values));
    }
  } else {
    EACH_ELEMENT
      SHARED(KEPT(column)) = VALUE(LEFT, 0, row, column);
  }
  BARRIER();
}

FUNCTION void softmax(CONTEXT int row, int end) {
  float largest = -INFINITE, sum = 0.0f;
  EACH_ELEMENT
    largest = largest_of(largest, ELEMENT);
  largest = fold_line(WITH IR_MAXIMUM, largest);
  EACH_ELEMENT
    sum += exponential(ELEMENT - largest);
  sum = fold_line(WITH IR_SUM, sum);
  bool is_zero = KIND == IR_ZERO_IF_MASKED && AS_BITS(largest) == 0xff800000u;
  float factor = 1.0f / sum, shift = KIND == IR_LOGARITHMIC ? logarithm(sum) : 0.0f;
  EACH_ELEMENT {
    float distance = EXACT_SUM(ELEMENT, -largest);
    finish(WITH 0, row, column,
           KIND == IR_LOGARITHMIC ? distance - shift
           : is_zero              ? 0.0f
                                  : exponential(distance) * factor);
  }
}

/* Distances are taken from a first guess at the mean, so that a large mean costs no digits, and equal values give 0. */
FUNCTION void normalise(CONTEXT int row, int end) {
  float count = FLOAT(PARAMETER(P_COLUMNS)), guess = 0.0f, rest = 0.0f, squares = 0.0f;
  if (HAS_FLAG(FLAG_CENTRED)) {
    EACH_ELEMENT
      guess += ELEMENT;
    guess = fold_line(WITH IR_SUM, guess) / count;
    EACH_ELEMENT
      rest += EXACT_SUM(ELEMENT, -guess);
    rest = fold_line(WITH IR_SUM, rest) / count;
  }
  EACH_ELEMENT {
    float distance = EXACT_SUM(EXACT_SUM(ELEMENT, -guess), -rest);
    squares += distance * distance;
  }
  float factor = 1.0f / sqrt(fold_line(WITH IR_SUM, squares) / count + AS_FLOAT(UINT(PARAMETER(P_EXTRA))));
  EACH_ELEMENT
    finish(WITH 0, row, column, EXACT_SUM(EXACT_SUM(ELEMENT, -guess), -rest) * factor);
}

FUNCTION void run_kernel(ONLY_CONTEXT) {
  int row = GROUP * ACROSS + THREAD_ACROSS, end = row < PARAMETER(P_ROWS) ? PARAMETER(P_COLUMNS) : 0;
  if (HAS_FLAG(FLAG_KEEPS_ROWS))
    keep_row(WITH row, end);
  if (KIND == ROWS_NORM)
    normalise(WITH row, end);
  else
    softmax(WITH row, end);
}

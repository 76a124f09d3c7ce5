/* Puts together attention over parts of the keys. The left operand is [parts, rows, columns and two more], as
 * FLAG_PARTIAL leaves it, and a thread has one element of the result. */

FUNCTION void run_kernel(ONLY_CONTEXT) {
  int element = GROUP * THREADS + THREAD, row = quotient(WITH element, P_COLUMNS), columns = PARAMETER(P_COLUMNS);
  int column = element - row * columns;
  if (row >= PARAMETER(P_ROWS))
    return;
  float largest = -INFINITE, total = 0.0f, sum = 0.0f;
  for (int part = 0; part < PARAMETER(P_DEPTH); part++)
    largest = largest_of(largest, VALUE(LEFT, part, row, columns));
  largest = AS_BITS(largest) == 0xff800000u ? 0.0f : largest;
  for (int part = 0; part < PARAMETER(P_DEPTH); part++) {
    float factor = exponential(VALUE(LEFT, part, row, columns) - largest);
    total = FMA(VALUE(LEFT, part, row, columns + 1), factor, total);
    sum = FMA(VALUE(LEFT, part, row, column), factor, sum);
  }
  finish(WITH 0, row, column, sum * inverse_of_weights(total));
}

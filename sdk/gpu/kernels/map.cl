/* A chain on its own: a thread for each element. */

FUNCTION void run_kernel(ONLY_CONTEXT) {
  int element = GROUP * THREADS + THREAD;
  if (element >= PARAMETER(P_COLUMNS))
    return;
  UNROLL
  for (int part = 0; part < (TYPE_OF(RESULT) == GRAFT_S64 ? 2 : 1); part++)
    store(WITH 0, 0, element, part, CHAIN(RESULT, 0, 0, element, part, 0u));
}

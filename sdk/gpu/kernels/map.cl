/* A chain on its own: a thread for each run, or else for each element. */

FUNCTION void run_kernel(ONLY_CONTEXT) {
  int element = (GROUP * THREADS + THREAD) * (HAS_RUNS(RESULT) ? LANES : 1);
  if (element >= PARAMETER(P_COLUMNS))
    return;
  if (HAS_RUNS(RESULT)) {
    store_run(WITH 0, 0, element, VALUES(RESULT, 0, 0, element));
    return;
  }
  EACH (part, TYPE_OF(RESULT) == GRAFT_S64 ? 2 : 1)
    store(WITH 0, 0, element, part, CHAIN(RESULT, 0, 0, element, part, 0u));
}

#include "plugins/cpu_avx/kernels/vector.h"

const kernel_table KERNEL(kernels) = {.name = ISA_NAME,
                                      .lanes = LANES,
                                      .panel = PANEL_VECTORS * LANES,
                                      .run = KERNEL(run),
                                      .multiply = KERNEL(multiply),
                                      .pack = KERNEL(pack),
                                      .window = KERNEL(window),
                                      .spread = KERNEL(spread),
                                      .softmax = KERNEL(softmax),
                                      .normalise = KERNEL(normalise),
                                      .fold_row = KERNEL(fold_row),
                                      .fold_rows = KERNEL(fold_rows)};

/* The kernels of the instruction set that this file is compiled for. */
#include "plugins/cpu/backend.h"
#include "plugins/cpu/conv/kernels.h"
#include "plugins/cpu/gemm/kernels.h"
#include "plugins/cpu/norm/kernels.h"
#include "plugins/cpu/recurrent/kernels.h"
#include "plugins/cpu/simd/vector.h"

static const elementwise_kernels elementwise = {
    .run = KERNEL(run),
    .finish = KERNEL(finish),
    .shuffle = KERNEL(shuffle),
    .integers = KERNEL(integers),
};

static const gemm_kernels gemm = {
    .pack = KERNEL(pack),
    .widen = KERNEL(widen),
    .find_limits = HAS_MATRICES ? NULL : KERNEL(find_limits),
    .quantize_row = KERNEL(quantize_row),
    .skinny = KERNEL(skinny),
    .stream = KERNEL(stream),
    .outer_product = KERNEL(outer_product),
    .pack_weight_only = KERNEL(pack_weight_only),
    .summarise = KERNEL(summarise),
    .multiply_weight_only = KERNEL(multiply_weight_only),
    .expand_weights = KERNEL(expand_weights),
    .pack_blockwise = KERNEL(pack_blockwise),
    .quantize_blocks = KERNEL(quantize_blocks),
    .multiply_blockwise = KERNEL(multiply_blockwise),
    .dot_rows = KERNEL(dot_rows),
    .mix_rows = KERNEL(mix_rows),
};

static const conv_kernels conv = {
    .winograd_filter = KERNEL(winograd_filter),
    .winograd_input = KERNEL(winograd_input),
    .pixel_energy = KERNEL(pixel_energy),
    .winograd_output = KERNEL(winograd_output),
    .window = KERNEL(window),
    .running = KERNEL(running),
    .slide = KERNEL(slide),
    .spread = KERNEL(spread),
    .align = KERNEL(align),
};

static const norm_kernels norm = {
    .softmax = KERNEL(softmax),
    .scale_row = KERNEL(scale_row),
    .normalise = KERNEL(normalise),
    .normalise_short = KERNEL(normalise_short),
    .norm_gradient = KERNEL(norm_gradient),
    .columns = KERNEL(columns),
    .fold_row = KERNEL(fold_row),
    .fold_rows = KERNEL(fold_rows),
};

static const recurrent_kernels recurrent = {.recall = KERNEL(recall), .cell = KERNEL(cell)};

processor KERNEL(processor)(void) {
  return (processor){.lanes = LANES,
                     .tile = KERNEL(tile),
                     .elementwise = &elementwise,
                     .norm = &norm,
                     .gemm = &gemm,
                     .conv = &conv,
                     .recurrent = &recurrent};
}

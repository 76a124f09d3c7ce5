/* Depthwise filters and maximum pooling of the usual sizes, a band of lines at a time. */
#ifndef GRAFT_CPU_CONV_SLIDE_H
#define GRAFT_CPU_CONV_SLIDE_H

#include "plugins/cpu/conv/conv.h"

enum { MOST_SLIDE_CHANNELS = 256 };

/* A task has a band of lines of one image, and a block of its channels. */
typedef struct sliding {
  sdk_window window;
  slide_args form; /* without its addresses and its part */
  const sdk_buffer *filter;
  epilogue out;
  int64_t images, channels;
  int64_t bands, band_lines, blocks, block_channels;
  int64_t tile_at; /* in a thread's scratch memory */
  float padding[MOST_SLIDE_CHANNELS];
} sliding;

/* slide.c */
/* Whether the last of such blocks of channels has at least a vector. */
bool slide_cuts(const ir_node *anchor, int64_t block_channels);
/* Whether the kernel has this anchor's window. */
bool slide_knows(const ir_node *anchor);
/* Sets all but the bands and blocks, for a source of this type. `weights` is as for emit_depthwise(), or NULL. */
graft_status slide_plan(builder *build, const ir_node *anchor, graft_dtype dtype, sdk_chain *weights,
                        const sdk_chain *out, sliding *self);
void slide_carve(sliding *self, int64_t *scratch_bytes);
typedef struct slide_part {
  int64_t image, first_line, lines, block, first_channel, channels;
} slide_part;
slide_part slide_part_of(const sliding *self, int64_t task);
/* `args` is a copy of the form, with the source set. */
void slide_run(const sliding *self, const worker *thread, const slide_part *part, slide_args *args);
graft_status emit_slide(builder *build, const ir_node *anchor, sdk_chain *source, sdk_chain *weights,
                        const sdk_chain *out);

/* banded.c */
/* The lines in a band, or 0 if too much would be repeated or too many threads idle. */
int64_t choose_band(const builder *build, const ir_node *reader);
graft_status emit_banded(builder *build, gemm *product, const sdk_chain *b, const sdk_chain *out,
                         const sliding *reader);

#endif

/* What the host and the kernels agree on. This is C, OpenCL C and GLSL at once, and so has only macros.
 *
 * A kernel has constants, which are known when it is built, and parameters, which it reads from memory. Sizes and
 * strides are parameters, so one build serves all shapes. */
#ifndef GRAFT_SDK_GPU_KERNELS_LAYOUT_H
#define GRAFT_SDK_GPU_KERNELS_LAYOUT_H

/* ---- Constants ---- */

#define C_THREADS 0
#define C_ACROSS 1 /* of the threads, so many differ in their column; the rest differ in their row or depth */
#define C_SHARED_QUADS 2
#define C_LANES 3
#define C_ROWS 4    /* of one thread */
#define C_VECTORS 5 /* likewise */
#define C_DEPTH 6
#define C_OPERATION 7 /* of integers */
#define C_KIND 8
#define C_FLAGS 9
#define C_FIRST_AXIS 10 /* of a window's three */
#define C_TYPES 11      /* a bit for each type that the chains have */
#define C_MODES 12      /* two bits for each slot: how a run of its elements lies in memory */
#define C_MATRIX 13     /* a cooperative matrix's rows, columns and depth, a byte each */
#define C_CHAINS 14     /* two words for each: its head, and the step that stores its result or is all of it */
#define CHAIN_COUNT 5
/* A tensor beyond the reach of one descriptor goes on in the slots that follow. Two words have four bits for each slot,
 * which count those. */
#define C_PIECES 24
#define C_LATER_PIECES 25
#define C_PIECE_BITS 26 /* of a byte's place in a piece */
#define C_STEPS 27      /* these become code; see chains.h */
#define STEP_COUNT 72
#define CONSTANT_COUNT (C_STEPS + STEP_COUNT)

/* A run is LANES neighbours along a chain's columns, or with FETCH_COLUMNS along its rows. */
#define MODE_SCATTERED 0
#define MODE_SAME 1
#define MODE_ADJACENT 2
#define MODE_ALIGNED 3 /* adjacent, at a multiple of their size in a buffer that has VECTOR_BYTES' alignment */
#define VECTOR_BYTES 16

#define FLAG_ALONG_IS_FAST 1 /* neighbouring threads are on one row */
#define FLAG_HAS_LEFT 2
#define FLAG_BACKWARD 4
#define FLAG_CENTRED 8
#define FLAG_LARGEST 16
#define FLAG_EXACT 32 /* the terms are whole numbers, whose sum is rounded once */
/* A part of such a sum stores its multiples of CARRY as a further part, P_EXTRA planes on. */
#define FLAG_TWO_PLANES 64
#define FLAG_IN_REGISTERS 128 /* the next tiles wait there, and no array is indexed by a variable */
#define FLAG_KEEPS_ROWS 256   /* in shared memory */
#define FLAG_MASKED 512       /* the scores' chain tells, whatever the product, which keys do not count */
#define FLAG_PARTIAL 1024 /* of the keys; each row of the result ends with its largest score and its sum of weights */
/* f32 holds a sum of so many products of bytes exactly. */
#define EXACT_TERMS 256

/* Chain 0 gives the result. */
#define RESULT 0
#define LEFT 1
#define RIGHT 2
#define THIRD 3
#define SCORES 4

/* A chain is run at three coordinates, each of which stands for a group of axes. */
#define HEAD_FIRST(head) ((head)&127)
#define HEAD_LENGTH(head) ((head) >> 7 & 63)
#define HEAD_RANK(head, group) ((head) >> (13 + 4 * (group)) & 15)
#define HEAD_FETCH(head) ((head) >> 25 & 3)
#define HEAD_WHOLE_RUNS(head) ((head) >> 27 & 1)

#define FETCH_ROWS 0    /* neighbours in memory are in one row */
#define FETCH_COLUMNS 1 /* or in one column */
#define FETCH_TAPS 2    /* the rows are small positions, and the columns taps and channels of the large image */
#define FETCH_COVERS 3  /* the same from the large image to the small one */

#define STEP_OPCODE(step) ((step)&63)
#define STEP_TYPE(step) ((step) >> 27 & (TYPE_LIMIT - 1))
#define STEP_ARGUMENT(step, number) ((step) >> (6 + 6 * (number)) & 63)
#define STEP_PARAMETERS(step) ((step) >> 16 & 2047) /* of a step with at most one argument */
/* A load's parameters are its offset, a stride for each axis, and with blocks a divisor for each. */
#define STEP_MOVES(step, group) ((step) >> (6 + (group)) & 1)
#define STEP_UNIT_GROUP(step) ((step) >> 9 & 3) /* whose last axis has the stride 1, or 3 */
#define STEP_SLOT(step) ((step) >> 11 & 15)
#define STEP_HAS_BLOCKS(step) ((step) >> 15 & 1)
#define TYPE_LIMIT 32

/* Slot 0 is written, and the others are read. So a load from it is free to mean an element's index. */
#define SLOT_COUNT 16
#define SLOT_OF_INDEX 0

/* ---- Parameters. A divisor takes three: itself, a factor and a shift. ---- */

#define P_GROUPS 0 /* where those of this launch end */
#define P_ROWS 1
#define P_COLUMNS 2 /* a divisor */
#define P_DEPTH 5   /* a divisor */
#define P_COLUMN_TILES 8
#define P_ROW_TILES 11
#define P_BATCH 14
#define P_SPLIT 17 /* the depth that one group sums */
#define P_EXTRA 18
#define P_ORIGIN 19   /* two words: an op's id */
#define P_CHANNELS 21 /* a divisor */
#define P_LARGE(axis) (24 + 14 * (axis))
#define P_SMALL(axis) (27 + 14 * (axis))
#define P_KERNEL(axis) (30 + 14 * (axis))
#define P_STRIDE(axis) (33 + 14 * (axis))
#define P_DILATION(axis) (36 + 14 * (axis))
#define P_PADDING(axis) (37 + 14 * (axis))
#define P_AXES(chain) (66 + 36 * (chain)) /* a divisor for each */
#define P_FIRST_GROUP 246
#define P_OPERANDS 247
#define PARAMETER_COUNT 2048

/* ---- Kinds ---- */

#define WINDOW_LARGEST 0
#define WINDOW_AVERAGE 1
#define WINDOW_AVERAGE_INSIDE 2
#define WINDOW_RESAMPLE 3
#define WINDOW_DEPTHWISE 4

#define ROWS_NORM 3 /* after the kinds of softmax */

#define WINOGRAD_IMAGE 0
#define WINOGRAD_FILTER 1
#define WINOGRAD_RESULT 2

#define INDEX_GATHER 0
#define INDEX_GATHER_ELEMENTS 1
#define INDEX_SCATTER 2
#define INDEX_CUMULATE 3
#define INDEX_TOP 4
#define INDEX_ARITHMETIC 5
#define INDEX_PLACE 6

#endif

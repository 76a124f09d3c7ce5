/* Narrow operands on their way through shared memory into blocks: cooperative matrices, or the runs of dot products. */

#define BLOCK_ROWS (CONSTANT(C_MATRIX) & 255)
#define BLOCK_COLUMNS (CONSTANT(C_MATRIX) >> 8 & 255)
#define BLOCK_DEPTH (CONSTANT(C_MATRIX) >> 16)
#define DEPTH CONSTANT(C_DEPTH)
#define IS_DOWN(chain) (GOES_DOWN(HEAD(chain)) != 0)

#ifdef HALVES
#define CELL 4 /* elements */
#define element float16_t
#define sum_type float
#define packed_run uvec4
#else
#define CELL 8
#define element int8_t
#define sum_type int
#define packed_run uvec2
#endif

/* A tile keeps the direction that it has in memory: it has lines of runs, each with 16 bytes more against bank conflicts. */
shared uvec2 cells[2 * CONSTANT(C_SHARED_QUADS)];
#define WORD(at) cells[(at) >> 1][(at) & 1]
#define PLAIN_SLOT(chain) STEP_SLOT(TARGET(chain))
#define PLAIN_PLACE(chain, row, column) place_of(HEAD(chain), P_AXES(chain), TARGET(chain), batch, row, column)

#ifdef HALVES
uvec4 pack(run values) {
  uvec4 words;
  EACH(i, 4) words[i] = packFloat2x16(f16vec2(AS_FLOAT(values.at[2 * i]), AS_FLOAT(values.at[2 * i + 1])));
  return words;
}

#define IS_RAW(chain) (TYPE_OF(chain) == GRAFT_F16 && PLAIN_SLOT(chain) != 0 && MODE(PLAIN_SLOT(chain)) == MODE_ALIGNED)
/* Without whole runs, each element has its own bounds. */
#define FETCH(words, chain, i, j, bottom, right, padding) \
  words = uvec4(0u); \
  if (HAS_RUNS(chain)) { \
    int row = stored_row(HEAD(chain), i, j), column = stored_column(HEAD(chain), j); \
    if (i < bottom && j < right && IN_MEMORY(chain, row)) \
      words = IS_RAW(chain) ? load_vector(16, LANES, PLAIN_SLOT(chain), PLAIN_PLACE(chain, row, column)) \
                            : pack(VALUES(chain, batch, row, column)); \
  } else { \
    run values = run_of(0u); \
    EACH_LANE { \
      int y = IS_DOWN(chain) ? i + lane : i, x = IS_DOWN(chain) ? j : j + lane, row = stored_row(HEAD(chain), y, x); \
      if (y < bottom && x < right && IN_MEMORY(chain, row)) \
        values.at[lane] = CHAIN(chain, batch, row, stored_column(HEAD(chain), x), 0, 0u); \
    } \
    words = pack(values); \
  }

/* Puts a run in shared memory, and gives its part of the line's sum. */
int share(int at, uvec4 words) {
  cells[at] = words.xy;
  cells[at + 1] = words.zw;
  return 0;
}
#else
#define OFFSET_OF(chain) (TYPE_OF(chain) == GRAFT_U8 ? 128 : 0)

uvec2 load_bytes(int slot, int at) {
  uvec2 words = uvec2(0u);
  if (MODE(slot) == MODE_ALIGNED)
    return LOAD_64(slot, at >> 3);
  EACH_LANE words[lane / 4] |= LOAD_8(slot, at + lane) << 8 * (lane % 4);
  return words;
}

/* As signed bytes. A window's padding stands for 0, and so has the zero point. */
#define FETCH(words, chain, i, j, bottom, right, padding) \
  int row = stored_row(HEAD(chain), i, j); \
  words = uvec2(i < bottom && j < right ? (uint(padding) & 255u) * 0x01010101u : 0u); \
  if (i < bottom && j < right && IN_MEMORY(chain, row)) \
    words = load_bytes(PLAIN_SLOT(chain), PLAIN_PLACE(chain, row, stored_column(HEAD(chain), j))) ^ \
            uint(OFFSET_OF(chain)) * 0x01010101u;

int share(int at, uvec2 words) {
  cells[at] = words;
  words ^= 0x80808080u;
  uvec2 pairs = (words & 0x00ff00ffu) + (words >> 8 & 0x00ff00ffu);
  return int((pairs.x + pairs.y) * 0x00010001u >> 16) - 8 * 128;
}
#endif

#ifdef MATRICES
#define UNIT int(gl_SubgroupID)
const int block_rows = BLOCK_ROWS, block_columns = BLOCK_COLUMNS, block_depth = BLOCK_DEPTH;
#define block coopmat<sum_type, gl_ScopeSubgroup, block_rows, block_columns, gl_MatrixUseAccumulator>
#define left_block coopmat<element, gl_ScopeSubgroup, block_rows, block_depth, gl_MatrixUseA>
#define right_block coopmat<element, gl_ScopeSubgroup, block_depth, block_columns, gl_MatrixUseB>
#define LOAD_BLOCK(matrix, is_down, base, pitch, row, column) \
  if (is_down) \
    coopMatLoad(matrix, cells, base + (column) * pitch + (row) / CELL, pitch, gl_CooperativeMatrixLayoutColumnMajor); \
  else \
    coopMatLoad(matrix, cells, base + (row) * pitch + (column) / CELL, pitch, gl_CooperativeMatrixLayoutRowMajor)
#define MULTIPLY_ADD coopMatMulAdd
#define STORE_BLOCK(sums, pitch, row, column) \
  coopMatStore(sums, cells, (row) * pitch + (column) / 2, pitch, gl_CooperativeMatrixLayoutRowMajor)
#else
/* OpSDot, on four bytes in a word. */
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int dot_bytes(uint a, uint b, spirv_literal int format);

#define UNIT THREAD
#define block int
#define left_block uvec2
#define right_block uvec2
#define LOAD_BLOCK(matrix, is_down, base, pitch, row, column) \
  matrix = cells[is_down ? base + (column) * pitch + (row) / CELL : base + (row) * pitch + (column) / CELL]
#define MULTIPLY_ADD(a, b, sum) (dot_bytes(a.x, b.x, 0) + (dot_bytes(a.y, b.y, 0) + sum))
#define STORE_BLOCK(sums, pitch, row, column) WORD(2 * (row) * pitch + (column)) = uint(sums)
#endif

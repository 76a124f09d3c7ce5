/* Checks and arithmetic on tensor descriptions. */
#ifndef GRAFT_CORE_SUPPORT_DESC_H
#define GRAFT_CORE_SUPPORT_DESC_H

#include "core/support/error.h"

/* No tensor spans more elements, so sizes in bits, and sums of a few, cannot overflow. */
#define DESC_MAX_ELEMENTS (INT64_C(1) << 56)

/* dtype.c: the minor version of the backends' ABI that brought a valid type. */
uint32_t dtype_since(graft_dtype dtype);

/* Refuses values out of range and sizes that overflow. Unknown parts are fine. */
graft_status desc_check(const graft_desc *desc);
bool desc_shape_known(const graft_desc *desc);
bool desc_strides_known(const graft_desc *desc);
bool desc_same_shape(const graft_desc *a, const graft_desc *b);
/* Whether the known parts of two shapes agree. */
bool desc_shapes_agree(const graft_desc *a, const graft_desc *b);
/* Fills the unknown parts of a shape from one that agrees with it. */
void desc_merge_shape(graft_desc *desc, const graft_desc *other);
void desc_forget_shape(graft_desc *desc);
int64_t desc_elements(const graft_desc *desc);
void desc_make_dense(graft_desc *desc);
/* Checks a description of real memory, and fills in strides that were left unknown. */
graft_status desc_complete(graft_desc *desc);
/* Whether two elements may share an address, which an output must not allow. */
bool desc_may_overlap(const graft_desc *desc);
/* Whether its `bytes` hold more than its elements. */
bool desc_has_gaps(const graft_desc *desc, size_t bytes);
graft_status desc_strided_bytes(const graft_desc *desc, size_t *out_bytes);
/* The type, shape and layout, for messages. */
typedef struct desc_layout_text {
  char text[600];
} desc_layout_text;
desc_layout_text desc_format_layout(const graft_desc *desc);

#endif

// `vstore_halfn` and `vstorea_halfn`, with every rounding mode.

#include "../convert/convert.h"

#define VECTOR_STORES(N, MODE, SPACE, T)                                          \
    BUILTIN void vstore_half##N##MODE(T##N data, size_t offset, SPACE half *p) {  \
        vstore##N(convert_half##N##MODE(data), offset, p);                        \
    }                                                                             \
    BUILTIN void vstorea_half##N##MODE(T##N data, size_t offset, SPACE half *p) { \
        vstore_half##N##MODE(data, 0, p + offset * vec_step(half##N));            \
    }

#define ROUNDED_STORES(MODE, SPACE, T)                                      \
    BUILTIN void vstore_half##MODE(T data, size_t offset, SPACE half *p) {  \
        p[offset] = convert_half##MODE(data);                               \
    }                                                                       \
    BUILTIN void vstorea_half##MODE(T data, size_t offset, SPACE half *p) { \
        vstore_half##MODE(data, offset, p);                                 \
    }                                                                       \
    EACH_WIDTH(VECTOR_STORES, MODE, SPACE, T)

#define STORES_TO(SPACE, T) ROUNDED_STORES(, SPACE, T) EACH_ROUNDING(ROUNDED_STORES, SPACE, T)
#define HALF_STORES(T) EACH_WRITABLE_SPACE(STORES_TO, T)
HALF_STORES(float)
HALF_STORES(double)

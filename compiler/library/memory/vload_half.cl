// `vload_halfn` and `vloada_halfn`.

#include "../library.h"

#define VECTOR_LOADS(N, SPACE)                                            \
    BUILTIN float##N vload_half##N(size_t offset, const SPACE half *p) {  \
        return convert_float##N(vload##N(offset, p));                     \
    }                                                                     \
    BUILTIN float##N vloada_half##N(size_t offset, const SPACE half *p) { \
        return vload_half##N(0, p + offset * vec_step(half##N));          \
    }

#define LOADS(SPACE)                                                                                  \
    BUILTIN float vload_half(size_t offset, const SPACE half *p) { return convert_float(p[offset]); } \
    BUILTIN float vloada_half(size_t offset, const SPACE half *p) { return vload_half(offset, p); }   \
    EACH_WIDTH(VECTOR_LOADS, SPACE)
EACH_SPACE(LOADS)

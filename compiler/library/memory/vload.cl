// `vloadn`. The address is aligned to one element only.

#include "../library.h"

#define VLOAD(N, SPACE, T)                                          \
    BUILTIN T##N vload##N(size_t offset, const SPACE T *p) {        \
        typedef T##N Unaligned __attribute__((aligned(sizeof(T)))); \
        return *(const SPACE Unaligned *)(p + N * offset);          \
    }

// Through a pointer to a vector of three, a fourth element would be read.
#define VLOADS_FROM(SPACE, T)                                                    \
    VLOAD(2, SPACE, T) VLOAD(4, SPACE, T) VLOAD(8, SPACE, T) VLOAD(16, SPACE, T) \
    BUILTIN T##3 vload3(size_t offset, const SPACE T *p) {                       \
        p += 3 * offset;                                                         \
        return (T##3)(p[0], p[1], p[2]);                                         \
    }

#define VLOADS(T) EACH_SPACE(VLOADS_FROM, T)
EACH_TYPE(VLOADS)

// `vstoren`. The address is aligned to one element only.

#include "../library.h"

#define VSTORE(N, SPACE, T)                                         \
    BUILTIN void vstore##N(T##N data, size_t offset, SPACE T *p) {  \
        typedef T##N Unaligned __attribute__((aligned(sizeof(T)))); \
        *(SPACE Unaligned *)(p + N * offset) = data;                \
    }

// Through a pointer to a vector of three, a fourth element would be written.
#define VSTORES_TO(SPACE, T)                                                         \
    VSTORE(2, SPACE, T) VSTORE(4, SPACE, T) VSTORE(8, SPACE, T) VSTORE(16, SPACE, T) \
    BUILTIN void vstore3(T##3 data, size_t offset, SPACE T *p) {                     \
        p += 3 * offset;                                                             \
        p[0] = data.x;                                                               \
        p[1] = data.y;                                                               \
        p[2] = data.z;                                                               \
    }

#define VSTORES(T) EACH_WRITABLE_SPACE(VSTORES_TO, T)
EACH_TYPE(VSTORES)

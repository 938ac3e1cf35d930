// C11 atomics: read-modify-write on integers.

#include "atomic.h"

#define FETCHES(SPACE, T)   \
    FETCH(add, SPACE, T, T) \
    FETCH(sub, SPACE, T, T) \
    FETCH(min, SPACE, T, T) \
    FETCH(max, SPACE, T, T) \
    FETCH(and, SPACE, T, T) \
    FETCH(or, SPACE, T, T)  \
    FETCH(xor, SPACE, T, T)

#define IN_EACH_SPACE(T) EACH_ATOMIC_SPACE(FETCHES, T)
EACH_ATOMIC_INTEGER(IN_EACH_SPACE)

#define POINTER_ARITHMETIC(SPACE) FETCH(add, SPACE, ulong, ptrdiff_t) FETCH(sub, SPACE, ulong, ptrdiff_t)
EACH_ATOMIC_SPACE(POINTER_ARITHMETIC)

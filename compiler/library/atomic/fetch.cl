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

// `atomic_intptr_t` and `atomic_uintptr_t` also take an operand of the other signedness.
#define MIXED(OPERATION, SPACE) FETCH(OPERATION, SPACE, ulong, long) FETCH(OPERATION, SPACE, long, ulong)
#define POINTER_SIZED(SPACE)       \
    FETCH(add, SPACE, ulong, long) \
    FETCH(sub, SPACE, ulong, long) \
    MIXED(and, SPACE) MIXED(or, SPACE) MIXED(xor, SPACE) MIXED(min, SPACE)
EACH_ATOMIC_SPACE(POINTER_SIZED)

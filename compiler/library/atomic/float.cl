// `cl_ext_float_atomics`: read-modify-write on floating-point types.

#include "atomic.h"

#define FETCHES(SPACE, T) \
    FETCH(add, SPACE, T, T) FETCH(sub, SPACE, T, T) FETCH(min, SPACE, T, T) FETCH(max, SPACE, T, T)

#define IN_EACH_SPACE(T) EACH_ATOMIC_SPACE(FETCHES, T)
EACH_FLOAT(IN_EACH_SPACE)

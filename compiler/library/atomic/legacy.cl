// The atomics of OpenCL C 1.x: `atomic_*`, and the `atom_*` of the extensions, which also come in 64 bits.

#include "atomic.h"

#define BINARY(PREFIX, NAME, SPACE, T)                                                                       \
    BUILTIN T PREFIX##NAME(volatile SPACE T *p, T operand) {                                                 \
        return ATOMIC(fetch_##NAME, FETCH_SCOPE(NAME, SPACE, T, memory_scope_device), (SPACE T *)p, operand, \
                      UPDATE_ORDER);                                                                         \
    }

#define LEGACY(SPACE, PREFIX, T)                                                                             \
    BINARY(PREFIX, add, SPACE, T)                                                                            \
    BINARY(PREFIX, sub, SPACE, T)                                                                            \
    BINARY(PREFIX, min, SPACE, T)                                                                            \
    BINARY(PREFIX, max, SPACE, T)                                                                            \
    BINARY(PREFIX, and, SPACE, T)                                                                            \
    BINARY(PREFIX, or, SPACE, T)                                                                             \
    BINARY(PREFIX, xor, SPACE, T)                                                                            \
    BUILTIN T PREFIX##inc(volatile SPACE T *p) { return PREFIX##add(p, (T)1); }                              \
    BUILTIN T PREFIX##dec(volatile SPACE T *p) { return PREFIX##add(p, (T)-1); }                             \
    BUILTIN T PREFIX##xchg(volatile SPACE T *p, T value) { return UPDATE(exchange_n, (SPACE T *)p, value); } \
    BUILTIN T PREFIX##cmpxchg(volatile SPACE T *p, T expected, T value) {                                    \
        ATOMIC(compare_exchange_n, memory_scope_device, (SPACE T *)p, &expected, value, false, UPDATE_ORDER, \
               LOAD_ORDER);                                                                                  \
        return expected;                                                                                     \
    }

EACH_ATOMIC_SPACE(LEGACY, atomic_, int)
EACH_ATOMIC_SPACE(LEGACY, atomic_, uint)
#define ATOM(T) LEGACY(global, atom_, T) LEGACY(local, atom_, T)
EACH_ATOMIC_INTEGER(ATOM)

#define FLOAT_EXCHANGE(SPACE)                                                   \
    BUILTIN float atomic_xchg(volatile SPACE float *p, float value) {           \
        return as_float(atomic_xchg((volatile SPACE uint *)p, as_uint(value))); \
    }
EACH_ATOMIC_SPACE(FLOAT_EXCHANGE)

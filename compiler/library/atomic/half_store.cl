// `atomic_store` as clang's table of built-ins declares it for half: the value has the atomic type too. Its header and
// the specification differ, and their overloads, in `access.cl`, would make calls here ambiguous.

#include "atomic.h"

#define STORE(SPACE)                                                                                         \
    BUILTIN void atomic_store_explicit(volatile SPACE atomic_half *p, atomic_half value, memory_order order, \
                                       memory_scope scope) {                                                 \
        before_atomic(order, scope);                                                                         \
        ATOMIC(store_n, scope, (SPACE ushort *)p, *(ushort *)&value, STORE_ORDER);                           \
        after_store(order, scope);                                                                           \
    }                                                                                                        \
    SHORT_FORMS(void, atomic_store, (volatile SPACE atomic_half * p, atomic_half value), (p, *(half *)&value))
EACH_ATOMIC_SPACE(STORE)

// C11 atomics: compare and exchange. The order on failure is never stronger than that on success, which serves both.

#include "atomic.h"

#define PARAMETERS(SPACE, EXPECTED, T) volatile SPACE atomic_##T *p, EXPECTED T *expected, T desired

#define COMPARE_EXCHANGE(NAME, SPACE, EXPECTED, T)                                                             \
    BUILTIN bool NAME##_explicit(PARAMETERS(SPACE, EXPECTED, T), memory_order success, memory_order failure,   \
                                 memory_scope scope) {                                                         \
        UNSIGNED(T) seen = AS(UNSIGNED(T), *expected);                                                         \
        bool exchanged = exchange((SPACE UNSIGNED(T) *)p, &seen, AS(UNSIGNED(T), desired), success, scope);    \
        if (!exchanged) *expected = AS(T, seen);                                                               \
        return exchanged;                                                                                      \
    }                                                                                                          \
    BUILTIN bool NAME##_explicit(PARAMETERS(SPACE, EXPECTED, T), memory_order success, memory_order failure) { \
        return NAME##_explicit(p, expected, desired, success, failure, memory_scope_device);                   \
    }                                                                                                          \
    BUILTIN bool NAME(PARAMETERS(SPACE, EXPECTED, T)) {                                                        \
        return NAME##_explicit(p, expected, desired, memory_order_seq_cst, memory_order_seq_cst);              \
    }

#define EXCHANGE(SPACE, T)                                                                                     \
    HELPER bool exchange(SPACE T *p, private T *seen, T desired, memory_order order, memory_scope scope) {     \
        before_atomic(order, scope);                                                                           \
        bool exchanged = ATOMIC(compare_exchange_n, scope, p, seen, desired, false, UPDATE_ORDER, LOAD_ORDER); \
        after_atomic(order, scope);                                                                            \
        return exchanged;                                                                                      \
    }
EACH_ATOMIC_SPACE(EXCHANGE, uint)
EACH_ATOMIC_SPACE(EXCHANGE, ulong)

#define BOTH_STRENGTHS(SPACE, EXPECTED, T)                               \
    COMPARE_EXCHANGE(atomic_compare_exchange_strong, SPACE, EXPECTED, T) \
    COMPARE_EXCHANGE(atomic_compare_exchange_weak, SPACE, EXPECTED, T)

#define EXPECTED_IN(EXPECTED, T) BOTH_STRENGTHS(global, EXPECTED, T) BOTH_STRENGTHS(local, EXPECTED, T)

#define IN_EACH_SPACE(T) \
    EXPECTED_IN(global, T) EXPECTED_IN(local, T) EXPECTED_IN(private, T) BOTH_STRENGTHS(generic, generic, T)
EACH_ATOMIC_INTEGER(IN_EACH_SPACE)
IN_EACH_SPACE(float)
IN_EACH_SPACE(double)

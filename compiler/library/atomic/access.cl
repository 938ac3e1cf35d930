// C11 atomics: initialization, load, store, exchange and flags.

#include "atomic.h"

#define WORD(SPACE, T, p) (SPACE UNSIGNED(T) *)p

#define ACCESS(SPACE, T)                                                                                      \
    BUILTIN void atomic_init(volatile SPACE atomic_##T *p, T value) { *(SPACE T *)p = value; }                \
                                                                                                              \
    BUILTIN T atomic_load_explicit(volatile SPACE atomic_##T *p, memory_order order, memory_scope scope) {    \
        before_atomic(order, scope);                                                                          \
        UNSIGNED(T) value = ATOMIC(load_n, scope, WORD(SPACE, T, p), LOAD_ORDER);                             \
        after_atomic(order, scope);                                                                           \
        return AS(T, value);                                                                                  \
    }                                                                                                         \
    SHORT_FORMS(T, atomic_load, (volatile SPACE atomic_##T * p), (p))                                         \
                                                                                                              \
    BUILTIN void atomic_store_explicit(volatile SPACE atomic_##T *p, T value, memory_order order,             \
                                       memory_scope scope) {                                                  \
        before_atomic(order, scope);                                                                          \
        ATOMIC(store_n, scope, WORD(SPACE, T, p), AS(UNSIGNED(T), value), STORE_ORDER);                       \
        after_store(order, scope);                                                                            \
    }                                                                                                         \
    SHORT_FORMS(void, atomic_store, (volatile SPACE atomic_##T * p, T value), (p, value))                     \
                                                                                                              \
    BUILTIN T atomic_exchange_explicit(volatile SPACE atomic_##T *p, T value, memory_order order,             \
                                       memory_scope scope) {                                                  \
        before_atomic(order, scope);                                                                          \
        UNSIGNED(T) old = ATOMIC(exchange_n, scope, WORD(SPACE, T, p), AS(UNSIGNED(T), value), UPDATE_ORDER); \
        after_atomic(order, scope);                                                                           \
        return AS(T, old);                                                                                    \
    }                                                                                                         \
    SHORT_FORMS(T, atomic_exchange, (volatile SPACE atomic_##T * p, T value), (p, value))

#define IN_EACH_SPACE(T) EACH_ATOMIC_SPACE(ACCESS, T)
EACH_ATOMIC_INTEGER(IN_EACH_SPACE)
EACH_FLOAT(IN_EACH_SPACE)

#define FLAG(SPACE)                                                                                                  \
    BUILTIN bool atomic_flag_test_and_set_explicit(volatile SPACE atomic_flag *p, memory_order order,                \
                                                   memory_scope scope) {                                             \
        return atomic_exchange_explicit(p, 1, order, scope);                                                         \
    }                                                                                                                \
    SHORT_FORMS(bool, atomic_flag_test_and_set, (volatile SPACE atomic_flag * p), (p))                               \
                                                                                                                     \
    BUILTIN void atomic_flag_clear_explicit(volatile SPACE atomic_flag *p, memory_order order, memory_scope scope) { \
        atomic_store_explicit(p, 0, order, scope);                                                                   \
    }                                                                                                                \
    SHORT_FORMS(void, atomic_flag_clear, (volatile SPACE atomic_flag * p), (p))
EACH_ATOMIC_SPACE(FLAG)

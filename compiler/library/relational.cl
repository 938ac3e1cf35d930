// Relational functions. True is 1 for scalars, and all bits set for the elements of a vector.

#include "types.h"

#define TEST(T, NAME, PARAMETERS, CONDITION)          \
    BUILTIN int NAME PARAMETERS { return CONDITION; } \
    BUILTIN SIGNED(T) ELEMENT(NAME) PARAMETERS { return -(SIGNED(T))(CONDITION); }

#define MAGNITUDE(x) __builtin_elementwise_abs(x)

#define TESTS(T, LEAST_NORMAL)                                                              \
    TEST(T, isequal, (T x, T y), x == y)                                                    \
    TEST(T, isnotequal, (T x, T y), x != y)                                                 \
    TEST(T, isgreater, (T x, T y), x > y)                                                   \
    TEST(T, isgreaterequal, (T x, T y), x >= y)                                             \
    TEST(T, isless, (T x, T y), x < y)                                                      \
    TEST(T, islessequal, (T x, T y), x <= y)                                                \
    TEST(T, islessgreater, (T x, T y), __builtin_islessgreater(x, y))                       \
    TEST(T, isordered, (T x, T y), !__builtin_isunordered(x, y))                            \
    TEST(T, isunordered, (T x, T y), __builtin_isunordered(x, y))                           \
    TEST(T, isfinite, (T x), MAGNITUDE(x) < (T)INFINITY)                                    \
    TEST(T, isinf, (T x), MAGNITUDE(x) == (T)INFINITY)                                      \
    TEST(T, isnan, (T x), x != x)                                                           \
    TEST(T, isnormal, (T x), (MAGNITUDE(x) >= LEAST_NORMAL) & (MAGNITUDE(x) < (T)INFINITY)) \
    TEST(T, signbit, (T x), AS(SIGNED(T), x) < 0)
TESTS(half, HALF_MIN)
TESTS(float, FLT_MIN)
TESTS(double, DBL_MIN)

#define VECTOR_ANY_ALL(N, T)                                     \
    BUILTIN int any(T##N x) { return any((T)(FOLD_##N(|, x))); } \
    BUILTIN int all(T##N x) { return all((T)(FOLD_##N(&, x))); }
#define FOLD_2(OP, x) x.s0 OP x.s1
#define FOLD_3(OP, x) x.s0 OP x.s1 OP x.s2
#define FOLD_4(OP, x) FOLD_2(OP, (x.lo OP x.hi))
#define FOLD_8(OP, x) FOLD_4(OP, (x.lo OP x.hi))
#define FOLD_16(OP, x) FOLD_8(OP, (x.lo OP x.hi))

#define ANY_ALL(T)                         \
    BUILTIN int any(T x) { return x < 0; } \
    BUILTIN int all(T x) { return x < 0; } \
    EACH_WIDTH(VECTOR_ANY_ALL, T)
EACH_SIGNED(ANY_ALL)

#define SELECT_BY(T, C)                                   \
    BUILTIN T select(T a, T b, C c) { return c ? b : a; } \
    BUILTIN T ELEMENT(select)(T a, T b, C c) { return (SIGNED(T))c < 0 ? b : a; }

#define SELECT(T)                                                                              \
    SELECT_BY(T, SIGNED(T))                                                                    \
    SELECT_BY(T, UNSIGNED(T))                                                                  \
    BUILTIN T bitselect(T a, T b, T c) {                                                       \
        UNSIGNED(T) x = AS(UNSIGNED(T), a), y = AS(UNSIGNED(T), b), mask = AS(UNSIGNED(T), c); \
        return AS(T, (UNSIGNED(T))(x ^ ((x ^ y) & mask)));                                     \
    }
EACH_TYPE(SELECT)

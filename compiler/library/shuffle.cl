// `shuffle` and `shuffle2`. With a constant mask, each folds to one permutation.

#include "library.h"

#define SHUFFLE(T, M, N)                                                 \
    BUILTIN T##N shuffle(T##M x, VECTOR(UNSIGNED(T), N) mask) {          \
        mask &= (UNSIGNED(T))(M - 1);                                    \
        return (T##N)(PICK_##N(x, mask));                                \
    }                                                                    \
    BUILTIN T##N shuffle2(T##M x, T##M y, VECTOR(UNSIGNED(T), N) mask) { \
        VECTOR(T, 2 * M) both = __builtin_shufflevector(x, y, BOTH_##M); \
        mask &= (UNSIGNED(T))(2 * M - 1);                                \
        return (T##N)(PICK_##N(both, mask));                             \
    }

#define PICK_2(x, mask) x[mask.s0], x[mask.s1]
#define PICK_4(x, mask) PICK_2(x, mask), x[mask.s2], x[mask.s3]
#define PICK_8(x, mask) PICK_4(x, mask), x[mask.s4], x[mask.s5], x[mask.s6], x[mask.s7]
#define PICK_16(x, mask) \
    PICK_8(x, mask), x[mask.s8], x[mask.s9], x[mask.sa], x[mask.sb], x[mask.sc], x[mask.sd], x[mask.se], x[mask.sf]

#define BOTH_2 0, 1, 2, 3
#define BOTH_4 BOTH_2, 4, 5, 6, 7
#define BOTH_8 BOTH_4, 8, 9, 10, 11, 12, 13, 14, 15
#define BOTH_16 BOTH_8, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31

#define SHUFFLES_FROM(T, M) SHUFFLE(T, M, 2) SHUFFLE(T, M, 4) SHUFFLE(T, M, 8) SHUFFLE(T, M, 16)
#define SHUFFLES(T) SHUFFLES_FROM(T, 2) SHUFFLES_FROM(T, 4) SHUFFLES_FROM(T, 8) SHUFFLES_FROM(T, 16)
EACH_TYPE(SHUFFLES)

// Sums rounded to odd. A second rounding, to two or more bits fewer, then gives what rounding the exact sum would
// (Boldo and Melquiond, 2008).

#define DEFINE_ODD_SUM(T)                                                                         \
    /* What rounding took from `sum`, which is a + b. */                                          \
    HELPER T sum_error(T a, T b, T sum) {                                                         \
        T b_part = sum - a;                                                                       \
        return (a - (sum - b_part)) + (b - b_part);                                               \
    }                                                                                             \
                                                                                                  \
    HELPER T odd_sum(T a, T b) {                                                                  \
        T sum = a + b, error = sum_error(a, b, sum);                                              \
        UNSIGNED(T) toward_zero = AS(UNSIGNED(T), sum) - ((error < 0) != (sum < 0));              \
        /* The error of an infinite sum is a NaN, which is neither. */                            \
        return error < 0 || error > 0 ? AS(T, toward_zero | 1) : sum;                             \
    }

DEFINE_ODD_SUM(float)
DEFINE_ODD_SUM(double)

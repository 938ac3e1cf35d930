// Numbers in about twice the working precision, as unevaluated sums (Dekker, 1971).

typedef struct {
    real high, low;
} Pair;

// Exact if a is zero or has an exponent no smaller than b's.
HELPER Pair ordered_sum(real a, real b) {
    real sum = a + b;
    return (Pair){sum, b - (sum - a)};
}

// Exact unless the product overflows or its low part underflows. b must be below half the largest number.
HELPER Pair exact_product(real a, real b) {
    real product = a * b;
    if (__amdocl_has_fma())
        return (Pair){product, __builtin_elementwise_fma(a, b, -product)};

    // a is cut and b is rounded, so that each product of two halves fits in a `real`.
    word unit = (word)1 << (FRACTION_BITS + 2) / 2;
    real a_high = from_bits(to_bits(a) & -unit), a_low = a - a_high;
    real b_high = from_bits((to_bits(b) + unit / 2) & -unit), b_low = b - b_high;
    return (Pair){product, a_high * b_high - product + a_low * b_high + a_high * b_low + a_low * b_low};
}

// c - a b with one rounding, for a b within a factor of two of c.
HELPER real residual(real c, real a, real b) {
    if (__amdocl_has_fma())
        return __builtin_elementwise_fma(-a, b, c);
    Pair product = exact_product(a, b);
    return c - product.high - product.low;
}

HELPER Pair multiply(real a, Pair b) {
    Pair product = exact_product(a, b.high);
    return (Pair){product.high, madd(a, b.low, product.low)};
}

HELPER Pair multiply(Pair a, Pair b) {
    Pair product = multiply(a.high, b);
    return (Pair){product.high, madd(a.low, b.high, product.low)};
}

// Needs what `ordered_sum` needs.
HELPER Pair add(Pair a, real b) {
    Pair sum = ordered_sum(a.high, b);
    return (Pair){sum.high, sum.low + a.low};
}

// Functions of a number's sign, exponent and significand.

BUILTIN real fabs(real x) { return magnitude(x); }
BUILTIN real copysign(real x, real y) { return with_sign_of(x, y); }
BUILTIN real nan(word code) { return from_bits(to_bits(INFINITE) | (FRACTION_MASK + 1) / 2 | (code & FRACTION_MASK)); }

BUILTIN real nextafter(real x, real y) {
    real next = from_bits((x < y) == (x > 0) ? to_bits(x) + 1 : to_bits(x) - 1);
    next = x == 0 ? with_sign_of(from_bits(1), y) : next;
    next = x == y ? y : next;
    return x != x || y != y ? x + y : next;
}

HELPER bool is_finite_and_not_zero(real x) { return is_finite(x) && x != 0; }

HELPER real split_exponent(real x, private int *exponent) {
    bool subnormal = magnitude(x) < SMALLEST_NORMAL;
    word bits = to_bits(subnormal ? x * power_of_two(FRACTION_BITS) : x);
    int field = (bits & ~SIGN_BIT) >> FRACTION_BITS;
    bool ordinary = is_finite_and_not_zero(x);
    *exponent = ordinary ? field - (BIAS - 1) - (subnormal ? FRACTION_BITS : 0) : 0;
    return ordinary ? from_bits((bits & (SIGN_BIT | FRACTION_MASK)) | to_bits(0.5f)) : x;
}
EACH_WRITABLE_SPACE(WITH_OUTPUT, frexp, int, split_exponent)

HELPER int clamped(int n, int limit) { return __builtin_elementwise_min(__builtin_elementwise_max(n, -limit), limit); }

// m 2^n with one rounding, for m between 1/4 and 2 in magnitude: the first product is exact.
HELPER real join_exponent(real m, int n) {
    n = clamped(n, 2 * (BIAS - 4));
    return m * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

BUILTIN real ldexp(real x, int n) {
    if (__amdocl_has_ldexp()) return BY_PRECISION(__builtin_ldexpf, __builtin_ldexp)(x, n);
    int exponent;
    real m = split_exponent(x, &exponent);
    return join_exponent(m, exponent + clamped(n, 4 * BIAS));
}

BUILTIN int ilogb(real x) {
    int exponent;
    split_exponent(x, &exponent);
    return x == 0 ? FP_ILOGB0 : x != x ? FP_ILOGBNAN : is_finite(x) ? exponent - 1 : INT_MAX;
}

BUILTIN real logb(real x) {
    int exponent;
    split_exponent(x, &exponent);
    return x == 0 ? -INFINITE : is_finite(x) ? (real)(exponent - 1) : x * x;
}

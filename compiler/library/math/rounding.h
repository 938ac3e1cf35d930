// Rounding to integers.
//
// SSE2 has no instruction for it, and LLVM would call the C library. Every target with an FMA has one.

BUILTIN real rint(real x) {
    if (__amdocl_has_fma())
        return __builtin_elementwise_roundeven(x);
    real a = magnitude(x), integral = power_of_two(FRACTION_BITS);
    return a < integral ? with_sign_of(a + integral - integral, x) : x;
}

BUILTIN real floor(real x) {
    if (__amdocl_has_fma())
        return __builtin_elementwise_floor(x);
    real nearest = rint(x);
    return nearest > x ? nearest - 1 : nearest;
}

BUILTIN real ceil(real x) { return __amdocl_has_fma() ? __builtin_elementwise_ceil(x) : -floor(-x); }

BUILTIN real trunc(real x) {
    return __amdocl_has_fma() ? __builtin_elementwise_trunc(x) : with_sign_of(floor(magnitude(x)), x);
}

// Adding a whole half would carry the number just below it up to 1.
BUILTIN real round(real x) { return trunc(x + with_sign_of(from_bits(to_bits(0.5f) - 1), x)); }

HELPER real split_at_floor(real x, private real *whole) {
    *whole = floor(x);
    real fraction = at_most(x - *whole, from_bits(to_bits(1) - 1));
    return x == 0 || magnitude(x) == INFINITE ? with_sign_of(0, x) : fraction;
}
EACH_WRITABLE_SPACE(WITH_OUTPUT, fract, real, split_at_floor)

HELPER real split_toward_zero(real x, private real *whole) {
    *whole = trunc(x);
    return with_sign_of(magnitude(x) == INFINITE ? 0 : x - *whole, x);
}
EACH_WRITABLE_SPACE(WITH_OUTPUT, modf, real, split_toward_zero)

// Powers and roots: x^y = exp(y log(x)), with the exponent as a pair.
//
// The logarithms of 0 and infinity are infinite, and zero times infinity is a NaN: just the edge cases of `powr`.

BUILTIN real powr(real x, real y) { return times_exp(1, multiply(y, precise_log(x))); }

// x^y from `result`, which is powr(|x|, y).
HELPER real signed_power(real x, real y, real result) {
    bool integer = trunc(y) == y, odd = integer && 2 * trunc(0.5f * y) != y;
    result = magnitude(x) == 1 || y == 0 ? 1 : result;
    result = odd ? with_sign_of(result, x) : result;
    return !integer && x < 0 && x > -INFINITE ? NOT_A_NUMBER : result;
}

BUILTIN real pow(real x, real y) { return signed_power(x, y, powr(magnitude(x), y)); }

BUILTIN real pown(real x, int n) {
#if IS_DOUBLE
    real y = n;
#else
    Pair y = ordered_sum(n & ~0xff, n & 0xff);
#endif
    real result = n == 0 ? 1 : times_exp(1, multiply(y, precise_log(magnitude(x))));
    return n & 1 ? with_sign_of(result, x) : result;
}

BUILTIN real rootn(real x, int n) {
    Pair logarithm = precise_log(n & 1 ? magnitude(x) : x);
    // An n that a float cannot hold makes the quotient too small for its error to matter.
    real reciprocal = 1 / (real)n, high = logarithm.high * reciprocal;
    real low = (residual(logarithm.high, high, n) + logarithm.low) * reciprocal;
    real result = times_exp(1, (Pair){high, low});
    return n == 0 ? NOT_A_NUMBER : n & 1 ? with_sign_of(result, x) : result;
}

// An estimate to half the precision, and one step of Newton's method.
BUILTIN real cbrt(real x) {
    Factored parts = factor(magnitude(x));
    real third = (real)1 / 3, rounded = madd(parts.k, third, ROUNDER + BIAS);
    real left_over = madd(rounded - (ROUNDER + BIAS), -3, parts.k);
    real m = 1 + parts.f, cube = m * (left_over < 0 ? 0.5f : left_over > 0 ? 2 : 1);
    real root = POLYNOMIAL(CBRT, m) * (left_over < 0 ? CBRT_HALF : left_over > 0 ? CBRT2 : 1);
    root = madd(cube / (root * root) - root, third, root);
    return is_finite_and_not_zero(x) ? with_sign_of(root * from_bits(to_bits(rounded) << FRACTION_BITS), x) : x;
}

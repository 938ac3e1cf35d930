// Hyperbolic functions and their inverses.

// e^a / 2 for an a that is not negative. It overflows no sooner than cosh does.
HELPER real half_of_exp(real a) {
    Exponential e = exponential((Pair){at_most(a, EXP_LIMIT), -0.0f});
    return scale(1 + e.excess, e.rounded - 1);
}

BUILTIN real cosh(real x) {
    real h = half_of_exp(magnitude(x));
    return h + 0.25f / h;
}

BUILTIN real sinh(real x) {
    real a = magnitude(x), h = half_of_exp(a);
    real near_zero = ODD_SERIES(SINH, a), far = h - 0.25f / h;
    return with_sign_of(a < 1 ? near_zero : far, x);
}

BUILTIN real tanh(real x) {
    real t = bounded_expm1(2 * at_most(magnitude(x), 20));
    return with_sign_of(t / (t + 2), x);
}

// From here on asinh(x) and acosh(x) are log(2 x) to the last bit, and so is log(2 (1 + x)).
#define ASYMPTOTIC power_of_two(FRACTION_BITS + 2)

BUILTIN real asinh(real x) {
    real a = magnitude(x), excess = a + a * a / (1 + square_root(madd(a, a, 1)));
    bool large = a > ASYMPTOTIC;
    return with_sign_of(doubled_log1p(large ? a : excess, large ? 1 : 0), x);
}

BUILTIN real acosh(real x) {
    real t = x - 1, excess = t + square_root(madd(t, t, 2 * t));
    bool large = x > ASYMPTOTIC;
    real result = doubled_log1p(large ? x : excess, large ? 1 : 0);
    return x < 1 ? NOT_A_NUMBER : result;
}

BUILTIN real atanh(real x) {
    real a = magnitude(x), result = 0.5f * doubled_log1p(2 * a / (1 - a), 0);
    return a > 1 ? NOT_A_NUMBER : with_sign_of(result, x);
}

// The error function and its complement, each by one formula for all arguments.

// erf(a) = w / (1 + w), where 1 + w = (1 + a P(a))^8. It needs no exponential, and cannot pass 1.
BUILTIN real erf(real x) {
    real a = at_most(magnitude(x), BY_PRECISION(4, 6));
    // Each step squares 1 + w without forming it, so that a small w keeps its precision. The variable holds 8 w, then
    // 4 w, 2 w and w, so that it is denormal only if the result is, and loses nothing when denormals are flushed.
    real w = 8 * a * POLYNOMIAL(ERF, a);
    w = madd(w, w / 16, w);
    w = madd(w, w / 8, w);
    w = madd(w, w / 4, w);
    return with_sign_of(w / (1 + w), x);
}

BUILTIN real erfc(real x) {
    real a = at_most(magnitude(x), BY_PRECISION(10.5f, 27.5));
    real reciprocal = 1 / (a + 3), t = (a - 3) * reciprocal;
    real result = times_exp(POLYNOMIAL(ERFC, t) * reciprocal, exact_product(-a, a));
    return x == 0 ? 1 : x < 0 ? 2 - result : result;
}

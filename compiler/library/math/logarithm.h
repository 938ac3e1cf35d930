// Logarithms: log(x) = k ln(2) + log(1 + f), where k is an integer and 1 + f is between sqrt(1/2) and sqrt(2).

// 2^k (1 + f)
typedef struct {
    real k, f;
} Factored;

// For a positive normal x.
HELPER Factored factor_normal(real x) {
    // The addition carries into the exponent just when the significand reaches sqrt(2).
    word bits = to_bits(x) + (to_bits(1) - to_bits(SQRT_HALF));
#if IS_DOUBLE
    real k = from_bits(to_bits(ROUNDER) | bits >> FRACTION_BITS) - (ROUNDER + BIAS);
#else
    real k = (int)(bits >> FRACTION_BITS) - BIAS;
#endif
    return (Factored){k, from_bits((bits & FRACTION_MASK) + to_bits(SQRT_HALF)) - 1};
}

// For a positive finite x.
HELPER Factored factor(real x) {
    bool subnormal = x < SMALLEST_NORMAL;
    Factored parts = factor_normal(subnormal ? x * power_of_two(FRACTION_BITS) : x);
    return (Factored){subnormal ? parts.k - FRACTION_BITS : parts.k, parts.f};
}

// `result` where x is positive and finite, and otherwise what the logarithm to any base is.
HELPER real log_edge_cases(real x, real result) {
    result = x < INFINITE ? result : x;
    return x > 0 ? result : x == 0 ? -INFINITE : NOT_A_NUMBER;
}

// log(1 + f) - f + addend
HELPER real log_tail(real f, real addend) {
#if IS_DOUBLE
    // log(1 + f) = 2 atanh(s), and 2 s = f - s f. The division saves a dozen terms.
    real s = f / (2 + f), square = s * s;
    return madd(s, madd(square, POLYNOMIAL(ATANH, square), -f), addend);
#else
    return madd(f * f, POLYNOMIAL(LOG, f), addend);
#endif
}

BUILTIN real log(real x) {
    Factored parts = factor(x);
    return log_edge_cases(x, madd(parts.k, LN2, log_tail(parts.f, parts.f)));
}

// log(1 + f) times a constant, plus a small addend.
HELPER real scaled_log(real f, Pair scale, real addend) {
    return madd(f, scale.high, madd(log_tail(f, -0.0f), scale.high, madd(f, scale.low, addend)));
}

BUILTIN real log2(real x) {
    Factored parts = factor(x);
    return log_edge_cases(x, parts.k + scaled_log(parts.f, (Pair){LOG2_E_1, LOG2_E_2}, -0.0f));
}

BUILTIN real log10(real x) {
    Factored parts = factor(x);
    real rest = scaled_log(parts.f, (Pair){LOG10_E_1, LOG10_E_2}, parts.k * LOG10_2_2);
    return log_edge_cases(x, madd(parts.k, LOG10_2_1, rest));
}

// log(2^doublings (1 + x)). A zero loses its sign.
HELPER real doubled_log1p(real x, real doublings) {
    real sum = 1 + x;
    Factored parts = factor_normal(sum);
    real k = parts.k + doublings;
    // Where 1 + x needs no scaling, f is x itself. Elsewhere the first-order term makes up for rounding the sum.
    bool unscaled = parts.k == 0;
    real f = unscaled ? x : parts.f, correction = unscaled ? 0 : (x - (sum - 1)) / sum;
    Pair head = ordered_sum(k * LN2_1, f);
    return log_edge_cases(sum, head.high + log_tail(f, madd(k, LN2_2, correction) + head.low));
}

BUILTIN real log1p(real x) { return x == 0 ? x : doubled_log1p(x, 0); }

// log(x) with enough extra bits that a multiple of it, up to EXP_LIMIT, still has a small absolute error.
HELPER Pair precise_log(real x) {
    Factored parts = factor(x);
    // log(1 + f) = 2 atanh(s + s_low), where s + s_low = f / (2 + f).
    real f = parts.f, reciprocal = 1 / (2 + f);
    real s = f * reciprocal, s_low = residual(madd(s, -2, f), s, f) * reciprocal;
    Pair square = exact_product(s, s);
    real low = madd(parts.k, LN2_2, s_low * madd(square.high, 2, 2));
#if IS_DOUBLE
    Pair series = ordered_sum(TWO_THIRDS_1, madd(square.high, POLYNOMIAL(ATANH_TAIL, square.high), TWO_THIRDS_2));
    Pair tail = multiply(multiply(s, square), series);
#else
    Pair tail = {s * square.high * POLYNOMIAL(ATANH, square.high), -0.0f};
#endif
    Pair sum = add(add((Pair){parts.k * LN2_1, low + tail.low}, 2 * s), tail.high);
    return (Pair){log_edge_cases(x, sum.high), sum.low};
}

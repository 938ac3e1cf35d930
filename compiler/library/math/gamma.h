// The gamma function and its logarithm: by recurrence from gamma(1 + f) near zero, and by Stirling's series far from
// it, reflected for negative arguments as gamma(-a) = -pi / (a sinpi(a) gamma(a)).

#define STIRLING_FROM 12

// gamma(x) is product / (1 + excess) if `rising`, and 1 / (product (1 + excess)) if not.
typedef struct {
    real product, excess;
    bool rising;
} Recurrence;

HELPER Recurrence recur(real x) {
    real n = rint(x), f = x - n, product = 1;
    bool rising = n > 0;
    // The factors are x - 1 down to f + 1, or x up to f, and each is exact.
    real term = rising ? x - 1 : x, step = rising ? -1 : 1;
    for (real left = rising ? n - 1 : 1 - n; left > 0; left--) {
        product *= term;
        term += step;
    }
    return (Recurrence){product, f * POLYNOMIAL(RECIPROCAL_GAMMA, f), rising};
}

// log(gamma(a)) - (a - 1/2) log(a) + a
HELPER real stirling_rest(real a) {
    real reciprocal = 1 / a;
    return madd(reciprocal, POLYNOMIAL(STIRLING, reciprocal * reciprocal), LOG_SQRT_2PI);
}

HELPER bool is_negative_integer(real x) { return x < 0 && trunc(x) == x; }

BUILTIN real tgamma(real x) {
    real result;
    if (magnitude(x) < STIRLING_FROM) {
        Recurrence r = recur(x);
        result = (r.rising ? r.product : 1) / (r.rising ? 1 + r.excess : r.product * (1 + r.excess));
    } else {
        real a = at_most(magnitude(x), BY_PRECISION(50, 200));
        Pair exponent = add(add(multiply(a - 0.5f, precise_log(a)), -a), stirling_rest(a));
        real reflection = PI / (a * sinpi(x));
        result = times_exp(x < 0 ? reflection : 1, x < 0 ? (Pair){-exponent.high, -exponent.low} : exponent);
    }
    return is_negative_integer(x) ? NOT_A_NUMBER : result;
}

HELPER real log_gamma(real x, private int *sign) {
    real a = magnitude(x), sine = sinpi(x), result;
    if (a < STIRLING_FROM) {
        Recurrence r = recur(x);
        real logarithm = log(magnitude(r.product));
        result = (r.rising ? logarithm : -logarithm) - log1p(r.excess);
    } else {
        result = madd(a - 0.5f, log(a) - 1, stirling_rest(a) - 0.5f);
        if (x < 0)
            result = log(PI / magnitude(a * sine)) - result;
    }
    bool pole = x == 0 || is_negative_integer(x);
    *sign = pole ? 0 : x < 0 && sine < 0 ? -1 : 1;
    return pole ? INFINITE : result;
}
EACH_WRITABLE_SPACE(WITH_OUTPUT, lgamma_r, int, log_gamma)

BUILTIN real lgamma(real x) {
    int sign;
    return log_gamma(x, &sign);
}

// Exponentials: e^x = 2^k e^r, where k is an integer and |r| is at most ln(2) / 2.

// Rounds like ROUNDER, and leaves k + 2 BIAS in the low bits: the sum of the exponent fields of two factors of 2^k.
#define EXPONENT_ROUNDER (ROUNDER + 2 * BIAS)

// Far past overflow and underflow, yet 2^k is still the product of two normal numbers.
#define EXP_LIMIT BY_PRECISION(170.0f, 1400.0)

// x 2^k, where `rounded` is k + EXPONENT_ROUNDER. With two factors, overflow and underflow need no special case.
HELPER real scale(real x, real rounded) {
#if !IS_DOUBLE
    // This rounds alike. For doubles, narrowing k to an int would cost what the instruction saves.
    if (__amdocl_has_ldexp()) return __builtin_ldexpf(x, to_bits(rounded) - to_bits(EXPONENT_ROUNDER));
#endif
    word first = to_bits(rounded) >> 1 << FRACTION_BITS;
    word second = (to_bits(rounded) << FRACTION_BITS) - first;
    return x * from_bits(first) * from_bits(second);
}

BUILTIN real exp(real x) {
    x = within(x, EXP_LIMIT);
    real rounded = madd(x, LOG2_E_1, EXPONENT_ROUNDER), k = rounded - EXPONENT_ROUNDER;
    real r = madd(k, -LN2_2, madd(k, -LN2_1, x));
    return scale(madd(r, POLYNOMIAL(EXP, r), 1), rounded);
}

BUILTIN real exp2(real x) {
    x = within(x, EXP_LIMIT);
    real rounded = x + EXPONENT_ROUNDER;
    real r = x - (rounded - EXPONENT_ROUNDER);
    return scale(madd(r, POLYNOMIAL(EXP2, r), 1), rounded);
}

// (1 + excess) 2^k
typedef struct {
    real excess;
    // k + EXPONENT_ROUNDER
    real rounded;
} Exponential;

// For |x| up to EXP_LIMIT. The error in `excess` is under half an ulp of 1 + excess, so exact powers come out exact.
HELPER Exponential exponential(Pair x) {
    real rounded = madd(x.high, LOG2_E_1, EXPONENT_ROUNDER), k = rounded - EXPONENT_ROUNDER;
    real r_high = madd(k, -LN2_1, x.high), r_low = madd(k, -LN2_2, x.low);
    real r = r_high + r_low;
    return (Exponential){r_high + madd(r * r, POLYNOMIAL(EXPM1, r), r_low), rounded};
}

// factor e^x for any x, even where e^x alone would overflow or underflow. The factor is neither huge nor tiny.
HELPER real times_exp(real factor, Pair x) {
    Exponential e = exponential((Pair){within(x.high, EXP_LIMIT), magnitude(x.high) < EXP_LIMIT ? x.low : 0});
    return scale(madd(factor, e.excess, factor), e.rounded);
}

BUILTIN real exp10(real x) { return times_exp(1, multiply(x, (Pair){LN10_1, LN10_2})); }

// e^x - 1, for x from -40 to just past overflow. Zeros and subnormals are the caller's concern.
HELPER real bounded_expm1(real x) {
    Exponential e = exponential((Pair){x, -0.0f});
    // 2^k itself may overflow where the result does not.
    real half_power = from_bits((to_bits(e.rounded) - (BIAS + 1)) << FRACTION_BITS);
    return 2 * madd(half_power, e.excess, half_power - 0.5f);
}

BUILTIN real expm1(real x) {
    real result = bounded_expm1(at_most(at_least(x, -40), BY_PRECISION(89, 710)));
    return magnitude(x) < power_of_two(-FRACTION_BITS - 2) ? x : result;
}

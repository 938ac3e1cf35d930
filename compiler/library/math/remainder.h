// Exact remainders, by long division with digits almost as wide as the significand.

typedef struct {
    real remainder;
    // Only the low bits.
    uint quotient;
} Division;

// Divides magnitudes, rounding the quotient down. The remainder is a NaN where C's would be.
HELPER Division long_division(real a, real b) {
    bool valid = a < INFINITE && b > 0;
    if (!valid || a < b)
        return (Division){valid ? a : NOT_A_NUMBER, 0};

    int a_exponent, b_exponent;
    real rest = split_exponent(a, &a_exponent), divisor = split_exponent(b, &b_exponent);
    real reciprocal = 1 / divisor;
    int bits_left = a_exponent - b_exponent;
    word quotient = 0;
    // A digit is within 1 of the true one, so the rest stays smaller than the divisor, with either sign, and is exact.
    do {
        int step = __builtin_elementwise_min(bits_left, FRACTION_BITS - 3);
        rest *= power_of_two(step);
        real digit = madd(rest, reciprocal, ROUNDER);
        rest = residual(rest, digit - ROUNDER, divisor);
        quotient = (quotient << step) + to_bits(digit);
        bits_left -= step;
    } while (bits_left > 0);

    bool overshot = rest < 0;
    return (Division){join_exponent(overshot ? rest + divisor : rest, b_exponent), quotient - overshot};
}

BUILTIN real fmod(real x, real y) { return with_sign_of(long_division(magnitude(x), magnitude(y)).remainder, x); }

HELPER real nearest_remainder(real x, real y, private int *quotient) {
    Division division = long_division(magnitude(x), magnitude(y));
    real below = division.remainder, above = magnitude(y) - below;
    bool round_up = below > above || (below == above && division.quotient & 1);
    int low_bits = (division.quotient + round_up) & 0x7f;
    *quotient = has_sign_bit(x) == has_sign_bit(y) ? low_bits : -low_bits;
    return times_sign_of(round_up ? -above : below, x);
}

BUILTIN real remainder(real x, real y) {
    int quotient;
    return nearest_remainder(x, y, &quotient);
}

#define REMQUO(SPACE)                                        \
    BUILTIN real remquo(real x, real y, SPACE int *output) { \
        int quotient;                                        \
        real result = nearest_remainder(x, y, &quotient);    \
        *output = quotient;                                  \
        return result;                                       \
    }
EACH_WRITABLE_SPACE(REMQUO)

// Reduces an angle to a whole number of right angles and a rest of about pi/4 at most.
//
// Every function here takes a magnitude, and leaves a NaN as the rest of an infinity.

typedef struct {
    // Only the low two bits count.
    word quadrant;
    real rest;
} Angle;

// How far `reduce_moderate` keeps the rest's relative error small, even next to a multiple of pi/2.
HELPER real moderate_limit(void) { return BY_PRECISION(0x1p18f, __amdocl_has_fma() ? 0x1p36 : 0x1p20); }

// Subtracts the multiple of pi/2 term by term (Cody and Waite, 1980).
HELPER Angle reduce_moderate(real a) {
    real rounded = madd(a, 2 * INVERSE_PI_1, ROUNDER), k = rounded - ROUNDER;
    if (__amdocl_has_fma())
        return (Angle){to_bits(rounded), madd(k, -HALF_PI_3, madd(k, -HALF_PI_2, madd(k, -HALF_PI_1, a)))};

    double rest = (double)a;
#pragma clang loop unroll(full)
    for (int i = 0; i < COUNT(HALF_PI_TERMS); i++)
        rest -= (double)k * HALF_PI_TERMS[i];
    return (Angle){to_bits(rounded), rest};
}

// A binary fraction of 128 bits.
typedef struct {
    ulong high, low;
} Fraction;

// Shifts the fraction left and returns the bits that fall out.
HELPER word take_bits(private Fraction *fraction, int count) {
    word taken = fraction->high >> (64 - count);
    *fraction = (Fraction){fraction->high << count | fraction->low >> (64 - count), fraction->low << count};
    return taken;
}

// The fractional part of a / (2 pi), for a above 1. Bits of 1 / (2 pi) that would only add whole turns are skipped
// (Payne and Hanek, 1983). This is a loop because it almost never runs.
HELPER Fraction fraction_of_turn(real a) {
    ulong significand = (to_bits(a) & FRACTION_MASK) | (FRACTION_MASK + 1);
    uint skipped = (uint)(to_bits(a) >> FRACTION_BITS) - (BIAS + FRACTION_BITS) + 64;
    Fraction turns = {0, 0};
    ulong carry = 0;
#pragma clang loop unroll(disable)
    for (int i = BY_PRECISION(2, 5); i >= 0; i--) {
        constant uint *words = &TURNS_PER_RADIAN[skipped / 32 + i];
        ulong digit = __builtin_elementwise_fshl(words[0], words[1], skipped);
        ulong sum = (uint)significand * digit + (uint)carry;
        carry = (significand >> 32) * digit + (sum >> 32) + (carry >> 32);
        turns = (Fraction){sum << 32 | turns.high >> 32, turns.high << 32 | turns.low >> 32};
    }
    return turns;
}

// Gives the quadrant and the rest, in a vector because a struct would be returned through memory.
SELDOM VECTOR(real, 2) reduce_huge(real a) {
    Fraction turns = fraction_of_turn(a);
    // An eighth of a turn rounds the quadrant to nearest. It is the half that `first` gives back.
    turns.high += 1ul << 61;
    word quadrant = take_bits(&turns, 2);
    real unit = power_of_two(-FRACTION_BITS);
    real first = madd(from_small_integer(take_bits(&turns, FRACTION_BITS)), unit, -0.5f);
    real second = from_small_integer(take_bits(&turns, FRACTION_BITS)) * (unit * unit);
    real third = from_small_integer(take_bits(&turns, FRACTION_BITS)) * (unit * unit * unit);
    Pair rest = ordered_sum(first, second);
    rest = multiply((Pair){rest.high, rest.low + third}, (Pair){HALF_PI_1, HALF_PI_2});
    return (VECTOR(real, 2)){from_small_integer(quadrant), rest.high + rest.low + (a - a)};
}

HELPER Angle reduce_radians(real a) {
    Angle angle = reduce_moderate(a);
    if (unlikely(a > moderate_limit())) {
        VECTOR(real, 2) reduced = reduce_huge(a);
        angle = (Angle){to_bits(reduced.x + ROUNDER), reduced.y};
    }
    return angle;
}

// For the angle pi a. All is exact but the last product.
HELPER Angle reduce_half_turns(real a) {
    real in_turn = madd(trunc(0.5f * a), -2, a);
    real rounded = madd(in_turn, 2, ROUNDER), rest = madd(rounded - ROUNDER, -0.5f, in_turn);
    return (Angle){to_bits(rounded), madd(rest, 2 * HALF_PI_1, rest * (2 * HALF_PI_2))};
}

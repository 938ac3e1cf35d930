// The bits of a `real`, and the few operations that every function is made of.
//
// `word` is the unsigned integer of the same size. Literals are written as floats, which are exact in both precisions.

#define SIGN_BIT ((word)1 << (BITS(real) - 1))
#define FRACTION_MASK (((word)1 << FRACTION_BITS) - 1)
#define SMALLEST_NORMAL BY_PRECISION(FLT_MIN, DBL_MIN)
#define INFINITE ((real)INFINITY)
#define NOT_A_NUMBER ((real)NAN)

// Adding this to a number below 2^(FRACTION_BITS - 1) rounds it to an integer, which is left in the low bits of the sum.
// No conversion is needed, and x86 has none between vectors of doubles and longs before AVX-512.
#define ROUNDER BY_PRECISION(0x1.8p23f, 0x1.8p52)

HELPER word to_bits(real x) { return AS(word, x); }
HELPER real from_bits(word bits) { return AS(real, bits); }

// 2^n, for n in the range of normal numbers.
HELPER real power_of_two(int n) { return from_bits((word)(n + BIAS) << FRACTION_BITS); }

// The value of an integer below 2^FRACTION_BITS.
HELPER real from_small_integer(word n) {
    real unit = power_of_two(FRACTION_BITS);
    return from_bits(to_bits(unit) | n) - unit;
}

HELPER real magnitude(real x) { return __builtin_elementwise_abs(x); }
HELPER real with_sign_of(real x, real sign) { return __builtin_elementwise_copysign(x, sign); }
HELPER real times_sign_of(real x, real sign) { return from_bits(to_bits(x) ^ (to_bits(sign) & SIGN_BIT)); }
HELPER bool has_sign_bit(real x) { return to_bits(x) & SIGN_BIT; }
HELPER bool is_finite(real x) { return magnitude(x) < INFINITE; }
HELPER real square_root(real x) { return __builtin_elementwise_sqrt(x); }

// Unlike fmin and fmax these keep a NaN in x, and each is one x86 instruction.
HELPER real at_most(real x, real limit) { return x > limit ? limit : x; }
HELPER real at_least(real x, real limit) { return x < limit ? limit : x; }
HELPER real within(real x, real limit) { return at_most(at_least(x, -limit), limit); }

// a b + c, fused wherever `__amdocl_has_fma()` holds. The error bounds hold either way.
HELPER real madd(real a, real b, real c) {
#ifdef __AMDGCN__
    // Given the choice, LLVM takes the unfused v_mad_f32 of gfx9 and gfx10.1 in a kernel that flushes denormals.
    return __builtin_elementwise_fma(a, b, c);
#else
#pragma clang fp contract(on)
    return a * b + c;
#endif
}

// Horner's rule. A long polynomial is split into two chains, of its odd and its even terms, which halves the latency.
HELPER real polynomial(real x, constant real *coefficients, int count) {
    int stride = count > 8 ? 2 : 1;
    real step = stride == 2 ? x * x : x;
    real chains[2] = {0, 0};
#pragma clang loop unroll(full)
    for (int i = count - 1; i > 0; i--) {
        int chain = (i - 1) % stride;
        chains[chain] = i + stride < count ? madd(chains[chain], step, coefficients[i]) : coefficients[i];
    }
    return madd(stride == 2 ? madd(chains[1], x, chains[0]) : chains[0], x, coefficients[0]);
}

#define COUNT(array) ((int)(sizeof(array) / sizeof(array[0])))
#define POLYNOMIAL(coefficients, x) polynomial(x, coefficients, COUNT(coefficients))

// x + x^3 P(x^2)
#define ODD_SERIES(coefficients, x) madd((x) * (x) * (x), POLYNOMIAL(coefficients, (x) * (x)), x)

// Defines NAME(real, OUT *) for one address space, from a helper that writes to private memory.
#define WITH_OUTPUT(SPACE, NAME, OUT, helper)     \
    BUILTIN real NAME(real x, SPACE OUT *output) { \
        OUT second;                               \
        real first = helper(x, &second);          \
        *output = second;                         \
        return first;                             \
    }

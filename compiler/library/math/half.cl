// The maths built-ins in half precision, by way of single precision.
//
// A float has more than twice a half's bits, so that even rounding twice leaves sums and square roots correctly rounded.

#include "../library.h"
#include "odd_sum.h"

// Defining one overload hides those that clang declares, so the float one is declared again each time.
#define UNARY(NAME)            \
    BUILTIN float NAME(float); \
    BUILTIN half NAME(half x) { return NAME((float)x); }
#define BINARY(NAME)                  \
    BUILTIN float NAME(float, float); \
    BUILTIN half NAME(half x, half y) { return NAME((float)x, (float)y); }
#define WITH_INTEGER(NAME)          \
    BUILTIN float NAME(float, int); \
    BUILTIN half NAME(half x, int n) { return NAME((float)x, n); }

UNARY(ceil) UNARY(floor) UNARY(rint) UNARY(round) UNARY(trunc) UNARY(logb)
UNARY(sqrt) UNARY(rsqrt) UNARY(cbrt)
UNARY(exp) UNARY(exp2) UNARY(exp10) UNARY(expm1)
UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
UNARY(sinpi) UNARY(cospi) UNARY(tanpi)
UNARY(asin) UNARY(acos) UNARY(atan) UNARY(asinpi) UNARY(acospi) UNARY(atanpi)
UNARY(erf) UNARY(erfc) UNARY(tgamma) UNARY(lgamma)
BINARY(fmin) BINARY(fmax) BINARY(minmag) BINARY(maxmag) BINARY(fdim)
BINARY(fmod) BINARY(remainder) BINARY(hypot) BINARY(pow) BINARY(powr) BINARY(atan2) BINARY(atan2pi)
WITH_INTEGER(ldexp) WITH_INTEGER(pown) WITH_INTEGER(rootn)

// Every half is in the range of these.
BUILTIN half sin(half x) { return half_sin((float)x); }
BUILTIN half cos(half x) { return half_cos((float)x); }
BUILTIN half tan(half x) { return half_tan((float)x); }

BUILTIN int ilogb(float);
BUILTIN int ilogb(half x) { return ilogb((float)x); }

BUILTIN half fabs(half x) { return __builtin_elementwise_abs(x); }
BUILTIN half copysign(half x, half y) { return __builtin_elementwise_copysign(x, y); }
BUILTIN half nan(ushort code) { return AS(half, (ushort)(0x7e00 | (code & 0x3ff))); }

BUILTIN half nextafter(half x, half y) {
    half next = AS(half, (ushort)(AS(ushort, x) + ((x < y) == (x > 0) ? 1 : -1)));
    next = x == 0 ? copysign(0x1p-24h, y) : next;
    next = x == y ? y : next;
    return x != x || y != y ? x + y : next;
}

BUILTIN half fma(half a, half b, half c) {
#ifdef __AMDGCN__
    return __builtin_elementwise_fma(a, b, c);
#else
    return odd_sum((float)a * (float)b, (float)c);
#endif
}

BUILTIN half mad(half a, half b, half c) { return fma(a, b, c); }

BUILTIN float modf(float, private float *), fract(float, private float *);

#define WITH_OUTPUTS(SPACE)                                                                            \
    BUILTIN float frexp(float, SPACE int *), lgamma_r(float, SPACE int *);                             \
    BUILTIN float remquo(float, float, SPACE int *);                                                   \
    BUILTIN half frexp(half x, SPACE int *exponent) { return frexp((float)x, exponent); }              \
    BUILTIN half lgamma_r(half x, SPACE int *sign) { return lgamma_r((float)x, sign); }                \
    BUILTIN half remquo(half x, half y, SPACE int *low) { return remquo((float)x, (float)y, low); }    \
                                                                                                       \
    BUILTIN half sincos(half x, SPACE half *cosine) {                                                  \
        *cosine = cos(x);                                                                              \
        return sin(x);                                                                                 \
    }                                                                                                  \
                                                                                                       \
    BUILTIN half modf(half x, SPACE half *output) {                                                    \
        float whole, fraction = modf((float)x, &whole);                                                \
        *output = whole;                                                                               \
        return fraction;                                                                               \
    }                                                                                                  \
                                                                                                       \
    BUILTIN half fract(half x, SPACE half *output) {                                                   \
        float whole, fraction = fract((float)x, &whole), below_one = 0x1.ffcp-1f;                      \
        *output = whole;                                                                               \
        return fraction > below_one ? below_one : fraction;                                            \
    }
EACH_WRITABLE_SPACE(WITH_OUTPUTS)

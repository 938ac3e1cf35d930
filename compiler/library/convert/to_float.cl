// Conversions to floating-point types.
//
// The hardware rounds to nearest. The other modes convert that result back, see on which side of the exact value it
// fell, and step to its neighbour if it is the wrong one.

#include "convert.h"

// Every target with a fused multiply-add also converts halves in hardware.
#define has_half_conversions __amdocl_has_fma

#define HALF_TO_FLOAT_BIAS ((127 - 15) << 23)

BUILTIN float convert_float(half x) {
    if (has_half_conversions()) return x;
    uint magnitude = as_ushort(x) & 0x7fff;
    uint normal = (magnitude << 13) + (magnitude < 0x7c00 ? HALF_TO_FLOAT_BIAS : 2 * HALF_TO_FLOAT_BIAS);
    uint subnormal = as_uint((int)magnitude * 0x1p-24f);
    return as_float((magnitude < 0x400 ? subnormal : normal) | (uint)(as_ushort(x) & 0x8000) << 16);
}

BUILTIN half convert_half(float x) {
    if (has_half_conversions()) return x;
    float magnitude = __builtin_fabsf(x);
    uint bits = as_uint(magnitude);
    uint normal = (bits - HALF_TO_FLOAT_BIAS + 0xfff + (bits >> 13 & 1)) >> 13;
    // The last place of a float in [0.5, 1) is that of a subnormal half.
    uint subnormal = as_uint(magnitude + 0.5f) - as_uint(0.5f);
    uint result = magnitude < 0x1p-14f ? subnormal : __builtin_elementwise_min(normal, 0x7c00u);
    return as_half((ushort)((x == x ? result : 0x7e00) | (as_uint(x) >> 16 & 0x8000)));
}

// `above` and `below` say on which side of the exact value `x` lies.
#define STEPS(T)                                                                                  \
    HELPER T outward(T x, int steps) { return AS(T, (UNSIGNED(T))(AS(UNSIGNED(T), x) + steps)); } \
    HELPER int side(T x) { return AS(SIGNED(T), x) < 0 ? -1 : 1; }                                \
    HELPER T adjust_rte(T x, bool above, bool below) { return x; }                                \
    HELPER T adjust_rtp(T x, bool above, bool below) { return outward(x, below * side(x)); }      \
    HELPER T adjust_rtn(T x, bool above, bool below) { return outward(x, above * -side(x)); }     \
    HELPER T adjust_rtz(T x, bool above, bool below) { return outward(x, -(side(x) < 0 ? below : above)); }
EACH_FLOAT(STEPS)

#define EXACT(MODE, TO, FROM) \
    BUILTIN TO convert_##TO##MODE(FROM x) { return convert_##TO(x); }

#define NARROW(MODE, TO, FROM)                            \
    BUILTIN TO convert_##TO##MODE(FROM x) {               \
        TO nearest = convert_##TO(x);                     \
        FROM back = convert_##FROM(nearest);              \
        return adjust##MODE(nearest, back > x, back < x); \
    }

BUILTIN half convert_half(half x) { return x; }
BUILTIN float convert_float(float x) { return x; }
BUILTIN float convert_float(double x) { return x; }
BUILTIN double convert_double(half x) { return convert_float(x); }
BUILTIN double convert_double(float x) { return x; }
BUILTIN double convert_double(double x) { return x; }
EACH_ROUNDING(EXACT, half, half)
EACH_ROUNDING(EXACT, float, half)
EACH_ROUNDING(EXACT, float, float)
EACH_ROUNDING(EXACT, double, half)
EACH_ROUNDING(EXACT, double, float)
EACH_ROUNDING(EXACT, double, double)
EACH_ROUNDING(NARROW, half, float)
EACH_ROUNDING(NARROW, float, double)

// Rounding to odd on the way keeps the second rounding right.
BUILTIN half convert_half(double x) {
    float truncated = convert_float_rtz(x);
    return convert_half(as_float(as_uint(truncated) | (truncated != x)));
}
EACH_ROUNDING(NARROW, half, double)

#define FROM_INTEGER(MODE, TO, FROM)                                         \
    BUILTIN TO convert_##TO##MODE(FROM x) {                                  \
        TO nearest = x;                                                      \
        if (sizeof(FROM) < sizeof(TO)) return nearest;                       \
        bool fits = nearest < BEYOND(TO, FROM);                              \
        FROM back = fits ? nearest : 0;                                      \
        return adjust##MODE(nearest, !fits | (back > x), fits & (back < x)); \
    }

// Every integer within the range of half is exact as a float.
#define HALF_FROM_INTEGER(MODE, FROM) \
    BUILTIN half convert_half##MODE(FROM x) { return convert_half##MODE((float)x); }

#define CONVERT_FROM(FROM)                              \
    BUILTIN float convert_float(FROM x) { return x; }   \
    BUILTIN double convert_double(FROM x) { return x; } \
    HALF_FROM_INTEGER(, FROM)                           \
    EACH_ROUNDING(FROM_INTEGER, float, FROM)            \
    EACH_ROUNDING(FROM_INTEGER, double, FROM)           \
    EACH_ROUNDING(HALF_FROM_INTEGER, FROM)
EACH_INTEGER(CONVERT_FROM)

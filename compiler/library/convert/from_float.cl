// Conversions from floating-point types to integers.

#include "convert.h"

// A cast truncates by itself.
#define round_rtz(x) x
#define round_rte __builtin_elementwise_roundeven
#define round_rtp __builtin_elementwise_ceil
#define round_rtn __builtin_elementwise_floor

// Narrow results pass through `int`. LLVM takes a direct cast to be in range, and packs a vector's elements unmasked,
// so that one out of range would spoil its neighbours.
//
// Saturation clamps and selects, because x86 has no vector form of LLVM's saturating conversion.
#define TRUNCATING(TO, FROM)                                                        \
    BUILTIN TO convert_##TO(FROM x) { return sizeof(TO) < 4 ? (TO)(int)x : (TO)x; } \
    BUILTIN TO convert_##TO##_sat(FROM x) {                                         \
        FROM value = x > (FROM)LEAST(TO) ? x : (FROM)LEAST(TO);                     \
        value = IS_SIGNED(TO) && x != x ? 0 : value;                                \
        if (sizeof(TO) < sizeof(FROM)) {                                            \
            return value < (FROM)GREATEST(TO) ? value : (FROM)GREATEST(TO);         \
        }                                                                           \
        TO inside = value;                                                          \
        return value < BEYOND(FROM, TO) ? inside : (TO)GREATEST(TO);                \
    }

#define ROUNDED(MODE, TO, FROM)                                                    \
    BUILTIN TO convert_##TO##MODE(FROM x) { return convert_##TO(round##MODE(x)); } \
    BUILTIN TO convert_##TO##_sat##MODE(FROM x) { return convert_##TO##_sat(round##MODE(x)); }

#define FROM_HALF(MODE, TO)                                                                \
    BUILTIN TO convert_##TO##MODE(half x) { return convert_##TO##MODE(convert_float(x)); } \
    BUILTIN TO convert_##TO##_sat##MODE(half x) { return convert_##TO##_sat##MODE(convert_float(x)); }

#define CONVERT_TO(TO)                 \
    TRUNCATING(TO, float)              \
    TRUNCATING(TO, double)             \
    EACH_ROUNDING(ROUNDED, TO, float)  \
    EACH_ROUNDING(ROUNDED, TO, double) \
    FROM_HALF(, TO)                    \
    EACH_ROUNDING(FROM_HALF, TO)
EACH_INTEGER(CONVERT_TO)

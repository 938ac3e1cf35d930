// Integer functions. Arithmetic that may wrap is done on unsigned types.

#include "types.h"

typedef short wide_char;
typedef ushort wide_uchar;
typedef int wide_short;
typedef uint wide_ushort;
typedef long wide_int;
typedef ulong wide_uint;
typedef _BitInt(128) wide_long;
typedef unsigned _BitInt(128) wide_ulong;

#define INTEGER(T)                                                                                     \
    BUILTIN T max(T x, T y) { return __builtin_elementwise_max(x, y); }                                \
    BUILTIN T min(T x, T y) { return __builtin_elementwise_min(x, y); }                                \
    BUILTIN T clamp(T x, T low, T high) { return min(max(x, low), high); }                             \
    BUILTIN UNSIGNED(T) abs_diff(T x, T y) { return (UNSIGNED(T))max(x, y) - (UNSIGNED(T))min(x, y); } \
    BUILTIN T add_sat(T x, T y) { return __builtin_elementwise_add_sat(x, y); }                        \
    BUILTIN T sub_sat(T x, T y) { return __builtin_elementwise_sub_sat(x, y); }                        \
    BUILTIN T hadd(T x, T y) { return (x & y) + ((x ^ y) >> 1); }                                      \
    BUILTIN T rhadd(T x, T y) { return (x | y) - ((x ^ y) >> 1); }                                     \
    BUILTIN T clz(T x) { return __builtin_elementwise_clzg(x, (T)BITS(T)); }                           \
    BUILTIN T ctz(T x) { return __builtin_elementwise_ctzg(x, (T)BITS(T)); }                           \
    BUILTIN T popcount(T x) { return __builtin_elementwise_popcount(x); }                              \
    BUILTIN T rotate(T x, T count) { return __builtin_elementwise_fshl(x, x, count); }                 \
    BUILTIN T mul_hi(T x, T y) { return (wide_##T)x * (wide_##T)y >> BITS(T); }                        \
    BUILTIN T mad_hi(T x, T y, T z) { return (UNSIGNED(T))mul_hi(x, y) + (UNSIGNED(T))z; }             \
    BUILTIN T mad_sat(T x, T y, T z) {                                                                 \
        wide_##T exact = (wide_##T)x * (wide_##T)y + (wide_##T)z;                                      \
        exact = __builtin_elementwise_max(exact, (wide_##T)LEAST(T));                                  \
        return __builtin_elementwise_min(exact, (wide_##T)GREATEST(T));                                \
    }
EACH_INTEGER(INTEGER)

#define ABS(T)                                                            \
    BUILTIN UNSIGNED(T) abs(T x) { return __builtin_elementwise_abs(x); } \
    BUILTIN UNSIGNED(T) abs(UNSIGNED(T) x) { return x; }
EACH_SIGNED(ABS)

#define UPSAMPLE(T) \
    BUILTIN wide_##T upsample(T high, UNSIGNED(T) low) { return (ulong)high << BITS(T) | low; }
UPSAMPLE(char)
UPSAMPLE(uchar)
UPSAMPLE(short)
UPSAMPLE(ushort)
UPSAMPLE(int)
UPSAMPLE(uint)

// Cutting the factors to 24 bits selects the GPU's fast multiplier. On the CPU it would only be extra work.
#ifdef __AMDGCN__
#define FACTOR(T, x) (uint)((T)((uint)x << 8) >> 8)
#else
#define FACTOR(T, x) (uint)x
#endif

#define MUL24(T)                                                      \
    BUILTIN T mul24(T x, T y) { return FACTOR(T, x) * FACTOR(T, y); } \
    BUILTIN T mad24(T x, T y, T z) { return (uint)mul24(x, y) + (uint)z; }
MUL24(int)
MUL24(uint)

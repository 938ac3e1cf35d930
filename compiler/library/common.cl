// Common functions.

#include "library.h"

#pragma clang fp contract(on)

// R is the type in which results with several roundings are computed.
#define COMMON(T, R)                                                               \
    BUILTIN T max(T x, T y) { return __builtin_elementwise_maxnum(x, y); }         \
    BUILTIN T min(T x, T y) { return __builtin_elementwise_minnum(x, y); }         \
    BUILTIN T clamp(T x, T low, T high) { return min(max(x, low), high); }         \
    BUILTIN T degrees(T radians) { return (R)(180 / M_PI) * (R)radians; }          \
    BUILTIN T radians(T degrees) { return (R)(M_PI / 180) * (R)degrees; }          \
    BUILTIN T mix(T x, T y, T a) { return (R)x + ((R)y - (R)x) * (R)a; }           \
    BUILTIN T step(T edge, T x) { return x < edge ? (T)0 : (T)1; }                 \
    BUILTIN T smoothstep(T edge0, T edge1, T x) {                                  \
        R t = clamp(((R)x - (R)edge0) / ((R)edge1 - (R)edge0), (R)0, (R)1);        \
        return t * t * (3 - 2 * t);                                                \
    }                                                                              \
    BUILTIN T sign(T x) {                                                          \
        T signed_result = __builtin_elementwise_copysign(x == 0 ? (T)0 : (T)1, x); \
        return x == x ? signed_result : (T)0;                                      \
    }
COMMON(float, float)
COMMON(double, double)
COMMON(half, float)

// Geometric functions.

#include "library.h"

#pragma clang fp contract(on)

typedef half half1;
typedef float float1;
#define convert_half1 convert_half
#define convert_float1 convert_float

#define PRODUCTS(T)                                                                   \
    BUILTIN T dot(T p, T q) { return p * q; }                                         \
    BUILTIN T dot(T##2 p, T##2 q) { return p.y * q.y + dot(p.x, q.x); }               \
    BUILTIN T dot(T##3 p, T##3 q) { return p.z * q.z + dot(p.xy, q.xy); }             \
    BUILTIN T dot(T##4 p, T##4 q) { return p.w * q.w + dot(p.xyz, q.xyz); }           \
    BUILTIN T##3 cross(T##3 p, T##3 q) {                                              \
        /* Not fused, so that the product of a vector with itself is exactly zero. */ \
        T##3 ahead = p.yzx * q.zxy, behind = p.zxy * q.yzx;                           \
        return ahead - behind;                                                        \
    }                                                                                 \
    BUILTIN T##4 cross(T##4 p, T##4 q) { return (T##4)(cross(p.xyz, q.xyz), 0); }     \
    BUILTIN T length(T p) { return __builtin_elementwise_abs(p); }                    \
    BUILTIN T distance(T p, T q) { return length(p - q); }                            \
    BUILTIN T normalize(T p) { return p == 0 || p != p ? p : __builtin_elementwise_copysign((T)1, p); }
PRODUCTS(float)
PRODUCTS(double)

// A sum of squares below SMALL may have lost bits to underflow. Scaling the vector by UP brings such a sum back into
// range, and by DOWN one that overflowed. DOWN is as mild as it can be, to keep the bits of the small components.
#define LENGTHS(N, T, SMALL, UP, DOWN)                                                       \
    BUILTIN T length(T##N p) {                                                               \
        T squares = dot(p, p), unit = 1;                                                     \
        if (unlikely(squares < SMALL || squares == INFINITY)) {                              \
            unit = squares < SMALL ? 1 / UP : 1 / DOWN;                                      \
            p *= squares < SMALL ? UP : DOWN;                                                \
            squares = dot(p, p);                                                             \
        }                                                                                    \
        return __builtin_elementwise_sqrt(squares) * unit;                                   \
    }                                                                                        \
    BUILTIN T distance(T##N p, T##N q) { return length(p - q); }                             \
    BUILTIN T##N normalize(T##N p) {                                                         \
        T squares = dot(p, p);                                                               \
        if (unlikely(squares < SMALL || squares == INFINITY)) {                              \
            p *= squares < SMALL ? UP : DOWN;                                                \
            T##N is_infinite = __builtin_elementwise_abs(p) == INFINITY ? (T##N)1 : (T##N)0; \
            p = dot(p, p) == INFINITY ? __builtin_elementwise_copysign(is_infinite, p) : p;  \
            squares = dot(p, p);                                                             \
            squares = squares == 0 ? 1 : squares;                                            \
        }                                                                                    \
        return p * (1 / __builtin_elementwise_sqrt(squares));                                \
    }
#define EACH_GEOMETRIC_WIDTH(M, ...) M(2, ##__VA_ARGS__) M(3, ##__VA_ARGS__) M(4, ##__VA_ARGS__)
EACH_GEOMETRIC_WIDTH(LENGTHS, float, 0x1p-100f, 0x1p90f, 0x1p-65f)
EACH_GEOMETRIC_WIDTH(LENGTHS, double, 0x1p-960, 0x1p600, 0x1p-513)

#define FAST(N)                                                                        \
    BUILTIN float fast_length(float##N p) { return __builtin_sqrtf(dot(p, p)); }       \
    BUILTIN float fast_distance(float##N p, float##N q) { return fast_length(p - q); } \
    BUILTIN float##N fast_normalize(float##N p) {                                      \
        float length = fast_length(p);                                                 \
        return p * (1 / (length == 0 ? 1 : length));                                   \
    }
FAST(1)
EACH_GEOMETRIC_WIDTH(FAST)

#define HALF(N)                                                                                      \
    BUILTIN half dot(half##N p, half##N q) { return dot(convert_float##N(p), convert_float##N(q)); } \
    BUILTIN half length(half##N p) { return fast_length(convert_float##N(p)); }                      \
    BUILTIN half distance(half##N p, half##N q) {                                                    \
        return fast_distance(convert_float##N(p), convert_float##N(q));                              \
    }                                                                                                \
    BUILTIN half##N normalize(half##N p) { return convert_half##N(normalize(convert_float##N(p))); }
HALF(1)
EACH_GEOMETRIC_WIDTH(HALF)

BUILTIN half3 cross(half3 p, half3 q) { return convert_half3(cross(convert_float3(p), convert_float3(q))); }
BUILTIN half4 cross(half4 p, half4 q) { return (half4)(cross(p.xyz, q.xyz), 0); }

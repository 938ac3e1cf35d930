// `cl_khr_integer_dot_product`.

#include "../library.h"

#define DOT(R, A, B, SIGNS)                                                                   \
    BUILTIN R dot(A a, B b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }         \
    BUILTIN R dot_acc_sat(A a, B b, R sum) { return add_sat(dot(a, b), sum); }                \
    BUILTIN R dot_4x8packed_##SIGNS##_##R(uint a, uint b) { return dot(AS(A, a), AS(B, b)); } \
    BUILTIN R dot_acc_sat_4x8packed_##SIGNS##_##R(uint a, uint b, R sum) {                    \
        return dot_acc_sat(AS(A, a), AS(B, b), sum);                                          \
    }
DOT(uint, uchar4, uchar4, uu)
DOT(int, char4, char4, ss)
DOT(int, uchar4, char4, us)
DOT(int, char4, uchar4, su)

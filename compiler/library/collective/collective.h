// What the collective functions share: moving any scalar between lanes, and the operations with their identities.

#pragma once

#include "../work_group.h"

#define lane() __amdocl_lane()
#define full_size() __amdocl_sub_group_size()

// The `x` of another lane, which must be active for the result to mean anything.
#define FROM_LANE(T)                                                          \
    HELPER T from_lane(T x, uint other) {                                     \
        ulong bits = AS(UNSIGNED(T), x);                                      \
        other &= full_size() - 1;                                             \
        uint low = __amdocl_shuffle(bits, other);                             \
        uint high = sizeof(T) == 8 ? __amdocl_shuffle(bits >> 32, other) : 0; \
        return AS(T, (UNSIGNED(T))((ulong)high << 32 | low));                 \
    }
EACH_TYPE(FROM_LANE)

// Sets of lanes.
HELPER ulong active_lanes(void) { return __amdocl_ballot(true); }
HELPER ulong lanes_below(uint end) { return (1ul << end) - 1; }
HELPER ulong lanes_up_to(uint last) { return (2ul << last) - 1; }
// The lowest is 64 and the highest -1 if there are none.
HELPER int lowest(ulong lanes) { return __builtin_ctzg(lanes, 64); }
HELPER int highest(ulong lanes) { return 63 - __builtin_clzg(lanes, 64); }

#define OPERATION(NAME, T, RESULT, IDENTITY)           \
    HELPER T apply_##NAME(T x, T y) { return RESULT; } \
    HELPER T identity_##NAME(T x) { return IDENTITY; }

#define INTEGER_OPERATIONS(T)                                       \
    OPERATION(add, T, (ulong)x + (ulong)y, 0)                       \
    OPERATION(mul, T, (ulong)x * (ulong)y, 1)                       \
    OPERATION(min, T, __builtin_elementwise_min(x, y), GREATEST(T)) \
    OPERATION(max, T, __builtin_elementwise_max(x, y), LEAST(T))    \
    OPERATION(and, T, x & y, -1)                                    \
    OPERATION(or, T, x | y, 0)                                      \
    OPERATION(xor, T, x ^ y, 0)
EACH_INTEGER(INTEGER_OPERATIONS)

#define FLOAT_OPERATIONS(T)                                         \
    OPERATION(add, T, x + y, 0)                                     \
    OPERATION(mul, T, x * y, 1)                                     \
    OPERATION(min, T, __builtin_elementwise_minnum(x, y), INFINITY) \
    OPERATION(max, T, __builtin_elementwise_maxnum(x, y), -INFINITY)
EACH_FLOAT(FLOAT_OPERATIONS)

// Calls M(OP, T) for the arithmetic that `cl_khr_work_group_uniform_arithmetic` adds.
#define EACH_INTEGER_OPERATION_OF_EXTENSION(M, T) M(mul, T) M(and, T) M(or, T) M(xor, T)
#define EACH_GROUP_OPERATION_OF_EXTENSION(M)                                                   \
    EACH_INTEGER_OPERATION_OF_EXTENSION(M, int) EACH_INTEGER_OPERATION_OF_EXTENSION(M, uint)   \
    EACH_INTEGER_OPERATION_OF_EXTENSION(M, long) EACH_INTEGER_OPERATION_OF_EXTENSION(M, ulong) \
    M(mul, half) M(mul, float) M(mul, double)

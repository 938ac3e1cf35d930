// `cl_khr_subgroup_non_uniform_arithmetic` and `cl_khr_subgroup_clustered_reduce`.
//
// Inactive lanes cannot pass values on, so a scan follows a list: each lane points to the active one before it, and
// every round doubles the distance by taking over that lane's pointer.

#include "collective.h"

HELPER int predecessor(ulong lanes) { return highest(lanes & lanes_below(lane())); }

HELPER ulong active_in_cluster(uint size) { return active_lanes() & lanes_up_to(size - 1) << (lane() & -size); }

#define ARITHMETIC(OP, T)                                                                                          \
    HELPER T scan_##OP(T x, ulong lanes, uint span) {                                                              \
        int before = predecessor(lanes);                                                                           \
        for (uint distance = 1; distance < span; distance *= 2) {                                                  \
            T both = apply_##OP(from_lane(x, before), x);                                                          \
            int further = from_lane(before, before);                                                               \
            x = before >= 0 ? both : x;                                                                            \
            before = before >= 0 ? further : before;                                                               \
        }                                                                                                          \
        return x;                                                                                                  \
    }                                                                                                              \
    BUILTIN T sub_group_non_uniform_scan_inclusive_##OP(T x) { return scan_##OP(x, active_lanes(), full_size()); } \
    BUILTIN T sub_group_non_uniform_scan_exclusive_##OP(T x) {                                                     \
        int before = predecessor(active_lanes());                                                                  \
        T earlier = from_lane(sub_group_non_uniform_scan_inclusive_##OP(x), before);                               \
        return before >= 0 ? earlier : identity_##OP(x);                                                           \
    }                                                                                                              \
    BUILTIN T sub_group_clustered_reduce_##OP(T x, uint size) {                                                    \
        ulong lanes = active_in_cluster(size);                                                                     \
        return from_lane(scan_##OP(x, lanes, size), highest(lanes));                                               \
    }                                                                                                              \
    BUILTIN T sub_group_non_uniform_reduce_##OP(T x) {                                                             \
        return from_lane(sub_group_non_uniform_scan_inclusive_##OP(x), highest(active_lanes()));                   \
    }

#define NUMERIC(T) ARITHMETIC(add, T) ARITHMETIC(mul, T) ARITHMETIC(min, T) ARITHMETIC(max, T)
EACH_TYPE(NUMERIC)

#define BITWISE(T) ARITHMETIC(and, T) ARITHMETIC(or, T) ARITHMETIC(xor, T)
EACH_INTEGER(BITWISE)

// One ballot holds all the operands of a logical operation.
HELPER int logical_and(int x, ulong lanes) { return (__amdocl_ballot(!x) & lanes) == 0; }
HELPER int logical_or(int x, ulong lanes) { return (__amdocl_ballot(x) & lanes) != 0; }
HELPER int logical_xor(int x, ulong lanes) { return __builtin_parityl(__amdocl_ballot(x) & lanes); }

#define LOGICAL(OP)                                                                                     \
    BUILTIN int sub_group_non_uniform_reduce_##OP(int x) { return OP(x, ~0ul); }                        \
    BUILTIN int sub_group_non_uniform_scan_inclusive_##OP(int x) { return OP(x, lanes_up_to(lane())); } \
    BUILTIN int sub_group_non_uniform_scan_exclusive_##OP(int x) { return OP(x, lanes_below(lane())); } \
    BUILTIN int sub_group_clustered_reduce_##OP(int x, uint size) { return OP(x, active_in_cluster(size)); }
LOGICAL(logical_and)
LOGICAL(logical_or)
LOGICAL(logical_xor)

// Work-group collective functions.
//
// Each sub-group leaves its total in a slot of local memory. Between two barriers, the first sub-group replaces every
// slot by what its owner needs. Outside them a sub-group touches only its own slot, so no third barrier is needed.

#include "collective.h"

// Slot 0 is for broadcasts.
#define SLOT(T, index) (*(local T *)(__amdocl_group_scratch() + (index)))
#define TOTAL(T, sub_group) SLOT(T, 1 + (sub_group))

#define ARITHMETIC(OP, T)                                                                                 \
    /* Makes each slot the result of the sub-groups before it. */                                         \
    HELPER void scan_totals_##OP(T carried) {                                                             \
        uint count = get_num_sub_groups();                                                                \
        for (uint first = 0; first < count; first += full_size()) {                                       \
            bool present = first + lane() < count;                                                        \
            T total = present ? TOTAL(T, first + lane()) : identity_##OP(carried);                        \
            T before = apply_##OP(carried, sub_group_scan_exclusive_##OP(total));                         \
            if (present) TOTAL(T, first + lane()) = before;                                               \
            carried = from_lane(apply_##OP(before, total), get_sub_group_size() - 1);                     \
        }                                                                                                 \
    }                                                                                                     \
    HELPER T earlier_sub_groups_##OP(T inclusive) {                                                       \
        T total = from_lane(inclusive, get_sub_group_size() - 1);                                         \
        if (lane() == 0) TOTAL(T, get_sub_group_id()) = total;                                            \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                     \
        if (get_sub_group_id() == 0) scan_totals_##OP(identity_##OP(total));                              \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                     \
        return TOTAL(T, get_sub_group_id());                                                              \
    }                                                                                                     \
    BUILTIN T work_group_scan_inclusive_##OP(T x) {                                                       \
        T inclusive = sub_group_scan_inclusive_##OP(x);                                                   \
        return apply_##OP(earlier_sub_groups_##OP(inclusive), inclusive);                                 \
    }                                                                                                     \
    BUILTIN T work_group_scan_exclusive_##OP(T x) {                                                       \
        T inclusive = sub_group_scan_inclusive_##OP(x);                                                   \
        T exclusive = from_lane(inclusive, lane() - 1);                                                   \
        return apply_##OP(earlier_sub_groups_##OP(inclusive), lane() > 0 ? exclusive : identity_##OP(x)); \
    }                                                                                                     \
    BUILTIN T work_group_reduce_##OP(T x) {                                                               \
        T total = sub_group_reduce_##OP(x);                                                               \
        if (lane() == 0) TOTAL(T, get_sub_group_id()) = total;                                            \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                     \
        if (get_sub_group_id() == 0) {                                                                    \
            uint count = get_num_sub_groups();                                                            \
            T share = identity_##OP(x);                                                                   \
            for (uint i = lane(); i < count; i += full_size()) share = apply_##OP(share, TOTAL(T, i));    \
            T all = sub_group_reduce_##OP(share);                                                         \
            for (uint i = lane(); i < count; i += full_size()) TOTAL(T, i) = all;                         \
        }                                                                                                 \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                     \
        return TOTAL(T, get_sub_group_id());                                                              \
    }

#define COLLECTIVES(T)                                                                                           \
    ARITHMETIC(add, T)                                                                                           \
    ARITHMETIC(min, T)                                                                                           \
    ARITHMETIC(max, T)                                                                                           \
    BUILTIN T work_group_broadcast(T value, size_t x, size_t y, size_t z) {                                      \
        if (get_local_id(0) == x && get_local_id(1) == y && get_local_id(2) == z) SLOT(T, 0) = value;            \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                            \
        value = SLOT(T, 0);                                                                                      \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                            \
        return value;                                                                                            \
    }                                                                                                            \
    BUILTIN T work_group_broadcast(T value, size_t x, size_t y) { return work_group_broadcast(value, x, y, 0); } \
    BUILTIN T work_group_broadcast(T value, size_t x) { return work_group_broadcast(value, x, 0, 0); }
COLLECTIVES(int)
COLLECTIVES(uint)
COLLECTIVES(long)
COLLECTIVES(ulong)
EACH_FLOAT(COLLECTIVES)

BUILTIN int work_group_any(int predicate) { return work_group_reduce_max(predicate != 0); }
BUILTIN int work_group_all(int predicate) { return work_group_reduce_min(predicate != 0); }

// `cl_khr_work_group_uniform_arithmetic`.
#define FROM_SUB_GROUPS(OP, T) \
    BUILTIN T sub_group_reduce_##OP(T), sub_group_scan_inclusive_##OP(T), sub_group_scan_exclusive_##OP(T);
EACH_GROUP_OPERATION_OF_EXTENSION(FROM_SUB_GROUPS)
EACH_GROUP_OPERATION_OF_EXTENSION(ARITHMETIC)

// The mask turns the identity of `and`, which has every bit set, into 1.
#define LOGICAL(FORM, OP) \
    BUILTIN int work_group_##FORM##_logical_##OP(int x) { return work_group_##FORM##_##OP(x != 0) & 1; }
#define LOGICAL_FORMS(OP) LOGICAL(reduce, OP) LOGICAL(scan_inclusive, OP) LOGICAL(scan_exclusive, OP)
LOGICAL_FORMS(and)
LOGICAL_FORMS(or)
LOGICAL_FORMS(xor)

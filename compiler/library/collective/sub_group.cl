// `cl_khr_subgroups` and `cl_khr_subgroup_extended_types`: functions that every work-item of a sub-group calls.

#include "collective.h"

HELPER uint sub_groups_in(uint work_items) { return (work_items + full_size() - 1) / full_size(); }

BUILTIN uint get_max_sub_group_size(void) { return full_size(); }
BUILTIN uint get_sub_group_local_id(void) { return lane(); }
BUILTIN uint get_sub_group_id(void) { return __amdocl_sub_group_id(); }
BUILTIN uint get_num_sub_groups(void) { return sub_groups_in(group_size()); }
BUILTIN uint get_sub_group_size(void) { return min(full_size(), group_size() - get_sub_group_id() * full_size()); }

BUILTIN uint get_enqueued_num_sub_groups(void) {
    return sub_groups_in(get_enqueued_local_size(0) * get_enqueued_local_size(1) * get_enqueued_local_size(2));
}

BUILTIN void sub_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    atomic_work_item_fence(flags, memory_order_release, scope);
    __amdocl_sub_group_barrier();
    atomic_work_item_fence(flags, memory_order_acquire, scope);
}

BUILTIN void sub_group_barrier(cl_mem_fence_flags flags) { sub_group_barrier(flags, memory_scope_sub_group); }

BUILTIN int sub_group_any(int predicate) { return __amdocl_ballot(predicate) != 0; }
BUILTIN int sub_group_all(int predicate) { return __amdocl_ballot(!predicate) == 0; }

// The powers of two below the size. Unrolled here, each step becomes a fixed permutation once the size is known.
#define FOR_EACH_DISTANCE \
    _Pragma("unroll") for (uint distance = 1; distance < 64; distance *= 2) if (distance < full_size())

#define ARITHMETIC(OP, T)                                                   \
    BUILTIN T sub_group_reduce_##OP(T x) {                                  \
        uint size = get_sub_group_size();                                   \
        FOR_EACH_DISTANCE {                                                 \
            T both = apply_##OP(x, from_lane(x, lane() ^ distance));        \
            x = (lane() ^ distance) < size ? both : x;                      \
        }                                                                   \
        return from_lane(x, 0);                                             \
    }                                                                       \
    BUILTIN T sub_group_scan_inclusive_##OP(T x) {                          \
        FOR_EACH_DISTANCE {                                                 \
            T both = apply_##OP(from_lane(x, lane() - distance), x);        \
            x = lane() >= distance ? both : x;                              \
        }                                                                   \
        return x;                                                           \
    }                                                                       \
    BUILTIN T sub_group_scan_exclusive_##OP(T x) {                          \
        T before = from_lane(sub_group_scan_inclusive_##OP(x), lane() - 1); \
        return lane() > 0 ? before : identity_##OP(x);                      \
    }

#define COLLECTIVES(T)                                                               \
    BUILTIN T sub_group_broadcast(T x, uint source) { return from_lane(x, source); } \
    ARITHMETIC(add, T)                                                               \
    ARITHMETIC(min, T)                                                               \
    ARITHMETIC(max, T)
EACH_TYPE(COLLECTIVES)

// No extension gives programs these, but the work-group's products and bitwise operations are built on them.
EACH_GROUP_OPERATION_OF_EXTENSION(ARITHMETIC)

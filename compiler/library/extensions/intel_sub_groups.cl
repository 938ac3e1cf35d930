// What `cl_intel_subgroups` adds to `cl_khr_subgroups`.

#include "../collective/collective.h"

#define SHUFFLES(T)                                                                               \
    BUILTIN T intel_sub_group_shuffle(T x, uint source) { return from_lane(x, source); }          \
    BUILTIN T intel_sub_group_shuffle_xor(T x, uint mask) { return from_lane(x, lane() ^ mask); } \
    BUILTIN T intel_sub_group_shuffle_down(T current, T next, uint delta) {                       \
        T near = from_lane(current, lane() + delta), far = from_lane(next, lane() + delta);       \
        return lane() + delta < full_size() ? near : far;                                         \
    }                                                                                             \
    BUILTIN T intel_sub_group_shuffle_up(T previous, T current, uint delta) {                     \
        T near = from_lane(current, lane() - delta), far = from_lane(previous, lane() - delta);   \
        return delta <= lane() ? near : far;                                                      \
    }
SHUFFLES(int)
SHUFFLES(uint)
SHUFFLES(long)
SHUFFLES(ulong)
EACH_FLOAT(SHUFFLES)

BUILTIN uint intel_sub_group_block_read(const global uint *p) { return p[lane()]; }
BUILTIN void intel_sub_group_block_write(global uint *p, uint data) { p[lane()] = data; }

#define BLOCKS(N, HALF)                                                              \
    BUILTIN uint##N intel_sub_group_block_read##N(const global uint *p) {            \
        return (uint##N)(intel_sub_group_block_read##HALF(p),                        \
                         intel_sub_group_block_read##HALF(p + N / 2 * full_size())); \
    }                                                                                \
    BUILTIN void intel_sub_group_block_write##N(global uint *p, uint##N data) {      \
        intel_sub_group_block_write##HALF(p, data.lo);                               \
        intel_sub_group_block_write##HALF(p + N / 2 * full_size(), data.hi);         \
    }
BLOCKS(2, )
BLOCKS(4, 2)
BLOCKS(8, 4)

// `cl_khr_subgroup_shuffle`, `cl_khr_subgroup_shuffle_relative` and `cl_khr_subgroup_rotate`.

#include "collective.h"

#define SHUFFLES(T)                                                                            \
    BUILTIN T sub_group_shuffle(T x, uint source) { return from_lane(x, source); }             \
    BUILTIN T sub_group_shuffle_xor(T x, uint mask) { return from_lane(x, lane() ^ mask); }    \
    BUILTIN T sub_group_shuffle_up(T x, uint delta) { return from_lane(x, lane() - delta); }   \
    BUILTIN T sub_group_shuffle_down(T x, uint delta) { return from_lane(x, lane() + delta); } \
    BUILTIN T sub_group_rotate(T x, int delta) { return from_lane(x, lane() + delta); }        \
    BUILTIN T sub_group_clustered_rotate(T x, int delta, uint cluster) {                       \
        return from_lane(x, (lane() & -cluster) | ((lane() + delta) & (cluster - 1)));         \
    }
EACH_TYPE(SHUFFLES)

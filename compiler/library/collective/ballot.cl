// `cl_khr_subgroup_ballot` and `cl_khr_subgroup_non_uniform_vote`.

#include "collective.h"

HELPER ulong present_lanes(void) { return lanes_up_to(get_sub_group_size() - 1); }
HELPER ulong possible_lanes(void) { return lanes_up_to(full_size() - 1); }
HELPER uint4 to_ballot(ulong lanes) { return (uint4)(lanes, lanes >> 32, 0, 0); }
HELPER ulong from_ballot(uint4 ballot) { return (ulong)ballot.y << 32 | ballot.x; }
HELPER uint count(uint4 ballot, ulong among) { return __builtin_popcountl(from_ballot(ballot) & among); }

BUILTIN int sub_group_elect(void) { return lane() == lowest(active_lanes()); }
BUILTIN int sub_group_non_uniform_any(int predicate) { return sub_group_any(predicate); }
BUILTIN int sub_group_non_uniform_all(int predicate) { return sub_group_all(predicate); }

BUILTIN uint4 sub_group_ballot(int predicate) { return to_ballot(__amdocl_ballot(predicate)); }
BUILTIN int sub_group_ballot_bit_extract(uint4 ballot, uint index) { return from_ballot(ballot) >> index & 1; }
BUILTIN int sub_group_inverse_ballot(uint4 ballot) { return sub_group_ballot_bit_extract(ballot, lane()); }
BUILTIN uint sub_group_ballot_bit_count(uint4 ballot) { return count(ballot, possible_lanes()); }
BUILTIN uint sub_group_ballot_inclusive_scan(uint4 ballot) { return count(ballot, lanes_up_to(lane())); }
BUILTIN uint sub_group_ballot_exclusive_scan(uint4 ballot) { return count(ballot, lanes_below(lane())); }
BUILTIN uint sub_group_ballot_find_lsb(uint4 ballot) { return lowest(from_ballot(ballot) & possible_lanes()); }
BUILTIN uint sub_group_ballot_find_msb(uint4 ballot) { return highest(from_ballot(ballot) & possible_lanes()); }

BUILTIN uint4 get_sub_group_eq_mask(void) { return to_ballot(1ul << lane()); }
BUILTIN uint4 get_sub_group_lt_mask(void) { return to_ballot(lanes_below(lane())); }
BUILTIN uint4 get_sub_group_le_mask(void) { return to_ballot(lanes_up_to(lane())); }
BUILTIN uint4 get_sub_group_ge_mask(void) { return to_ballot(present_lanes() & ~lanes_below(lane())); }
BUILTIN uint4 get_sub_group_gt_mask(void) { return to_ballot(present_lanes() & ~lanes_up_to(lane())); }

#define BROADCASTS(T)                                                                            \
    BUILTIN T sub_group_non_uniform_broadcast(T x, uint source) { return from_lane(x, source); } \
    BUILTIN T sub_group_broadcast_first(T x) { return from_lane(x, lowest(active_lanes())); }    \
    BUILTIN int sub_group_non_uniform_all_equal(T x) { return sub_group_all(x == sub_group_broadcast_first(x)); }
EACH_TYPE(BROADCASTS)

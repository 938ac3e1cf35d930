// The primitives, for every chip and both wave sizes.

#include "../library.h"

// The hidden arguments, as `abi/src/gpu.rs` lays them out. A launch may be split into several dispatches.
typedef struct {
    uint full_groups[3];
    ushort group_size[3];
    ushort remainder[3];
    ulong reserved_24[2];
    ulong global_offset[3];
    ulong dimensions;
    global void *printf_buffer;
    ulong reserved_80[6];
    ulong global_size[3];
    ulong first_group[3];
    global void *variables;
    ulong nursery;
    constant uint *bus_mark;
    ulong queue;
    ulong group_count[3];
} Hidden;

_Static_assert(__builtin_offsetof(Hidden, group_count) == 208, "");

#define hidden ((constant Hidden *)__builtin_amdgcn_implicitarg_ptr())

#define DIMENSION(D, AXIS)                                                                                           \
    ulong __amdocl_local_id_##D(void) { return __builtin_amdgcn_workitem_id_##AXIS(); }                              \
    ulong __amdocl_group_id_##D(void) { return hidden->first_group[D] + __builtin_amdgcn_workgroup_id_##AXIS(); }    \
    ulong __amdocl_enqueued_local_size_##D(void) { return hidden->group_size[D]; }                                   \
    ulong __amdocl_global_offset_##D(void) { return hidden->global_offset[D]; }                                      \
    ulong __amdocl_global_size_##D(void) { return hidden->global_size[D]; }                                          \
    ulong __amdocl_num_groups_##D(void) { return hidden->group_count[D]; }                                           \
    ulong __amdocl_local_size_##D(void) {                                                                            \
        ushort full = hidden->group_size[D], partial = hidden->remainder[D];                                         \
        return __builtin_amdgcn_workgroup_id_##AXIS() < hidden->full_groups[D] ? full : partial;                     \
    }                                                                                                                \
    ulong __amdocl_global_id_##D(void) {                                                                             \
        return hidden->global_offset[D] + __amdocl_group_id_##D() * hidden->group_size[D] + __amdocl_local_id_##D(); \
    }
DIMENSION(0, x)
DIMENSION(1, y)
DIMENSION(2, z)

uint __amdocl_work_dim(void) { return hidden->dimensions; }
global void *__amdocl_variables(void) { return hidden->variables; }
global void *__amdocl_printf_buffer(void) { return hidden->printf_buffer; }
ulong __amdocl_nursery(void) { return hidden->nursery; }
bool __amdocl_reaches_across_bus(void) { return *hidden->bus_mark != 0; }

void __amdocl_barrier(void) { __builtin_amdgcn_s_barrier(); }

bool __amdocl_is_local(generic const void *pointer) { return __builtin_amdgcn_is_shared(pointer); }
bool __amdocl_is_private(generic const void *pointer) { return __builtin_amdgcn_is_private(pointer); }

// Clang has built-ins for these only when the wave size is known.
ulong wave_ballot(bool predicate) __asm("llvm.amdgcn.ballot.i64");
uint wave_shuffle(uint value, uint lane) __asm("llvm.amdgcn.wave.shuffle.i32");

uint __amdocl_sub_group_size(void) { return __builtin_amdgcn_wavefrontsize(); }
ulong __amdocl_ballot(bool predicate) { return wave_ballot(predicate); }
void __amdocl_sub_group_barrier(void) { __builtin_amdgcn_wave_barrier(); }

// Read from one lane, so that what depends on it stays in scalar registers.
uint __amdocl_sub_group_id(void) {
    return __builtin_amdgcn_readfirstlane((uint)get_local_linear_id() / __amdocl_sub_group_size());
}

uint __amdocl_lane(void) {
    uint among_low = __builtin_amdgcn_mbcnt_lo(~0u, 0);
    return __amdocl_sub_group_size() == 32 ? among_low : __builtin_amdgcn_mbcnt_hi(~0u, among_low);
}

// The linker makes this a constant.
PURE bool __amdocl_permutes_whole_wave(void);

uint __amdocl_shuffle(uint value, uint lane) {
    if (__amdocl_permutes_whole_wave()) return wave_shuffle(value, lane);
    uint result = 0;
    for (uint source = 0; source < __amdocl_sub_group_size(); source++) {
        uint offered = __builtin_amdgcn_readlane(value, source);
        result = source == lane ? offered : result;
    }
    return result;
}

// What the library asks of a target. The CPU's back end lowers these calls; `gpu/` defines them for the GPU.

#pragma once

#define PURE __attribute__((const))

#define DECLARE_DIMENSIONS(QUERY)          \
    PURE ulong __amdocl_##QUERY##_0(void); \
    PURE ulong __amdocl_##QUERY##_1(void); \
    PURE ulong __amdocl_##QUERY##_2(void);
DECLARE_DIMENSIONS(local_id)
DECLARE_DIMENSIONS(group_id)
DECLARE_DIMENSIONS(global_id)
DECLARE_DIMENSIONS(local_size)
DECLARE_DIMENSIONS(enqueued_local_size)
DECLARE_DIMENSIONS(num_groups)
DECLARE_DIMENSIONS(global_size)
DECLARE_DIMENSIONS(global_offset)
PURE uint __amdocl_work_dim(void);

// Waits for the work-group. It orders no memory by itself.
void __amdocl_barrier(void);

PURE global void *__amdocl_variables(void);
PURE global void *__amdocl_printf_buffer(void);
PURE ulong __amdocl_nursery(void);

PURE bool __amdocl_is_local(generic const void *pointer);
PURE bool __amdocl_is_private(generic const void *pointer);

// Whether the target has a fused multiply-add. The linker makes it a constant.
PURE bool __amdocl_has_fma(void);
// Likewise, whether one instruction multiplies by any power of two.
PURE bool __amdocl_has_ldexp(void);

// The size of a full sub-group. Sub-groups are runs of the linear local id.
PURE uint __amdocl_sub_group_size(void);
PURE uint __amdocl_sub_group_id(void);
PURE uint __amdocl_lane(void);
// One bit for each active lane whose predicate holds.
ulong __amdocl_ballot(bool predicate);
// The value that an active lane passed.
uint __amdocl_shuffle(uint value, uint lane);
void __amdocl_sub_group_barrier(void);

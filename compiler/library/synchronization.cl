// Barriers and the fences of OpenCL C 1.x, over each target's `atomic_work_item_fence`.

#include "library.h"

BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    atomic_work_item_fence(flags, memory_order_release, scope);
    __amdocl_barrier();
    atomic_work_item_fence(flags, memory_order_acquire, scope);
}

BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { work_group_barrier(flags, memory_scope_work_group); }
BUILTIN void barrier(cl_mem_fence_flags flags) { work_group_barrier(flags); }

// The specification stops these at the work-group, but programs use them to publish results to other groups. They
// also poll plain local memory around one, so even where it takes no instruction it must stop the optimizer.
#define FENCE(NAME, ORDER) \
    BUILTIN void NAME(cl_mem_fence_flags flags) { \
        __c11_atomic_signal_fence(__ATOMIC_ACQ_REL); \
        atomic_work_item_fence(flags, ORDER, memory_scope_device); \
    }

FENCE(mem_fence, memory_order_acq_rel)
FENCE(read_mem_fence, memory_order_acquire)
FENCE(write_mem_fence, memory_order_release)

// Fences. One thread runs a whole work-group, so only a scope beyond the group needs an instruction.

#include "../library.h"

HELPER bool reaches_other_threads(cl_mem_fence_flags flags, memory_scope scope) {
    return (flags & ~CLK_LOCAL_MEM_FENCE) && (scope == memory_scope_device || scope == memory_scope_all_devices);
}

BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope) {
    if (!reaches_other_threads(flags, scope) || order == memory_order_relaxed) return;
    if (order == memory_order_seq_cst) {
        __c11_atomic_thread_fence(__ATOMIC_SEQ_CST);
    } else {
        __c11_atomic_thread_fence(__ATOMIC_ACQ_REL);
    }
}

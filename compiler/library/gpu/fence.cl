// Fences, and the ordering of atomic operations.

#include "../atomic/atomic.h"

// The instruction takes its order, scope and address spaces as constants.
#define FENCE(...)                                             \
    if (order == memory_order_acquire) {                       \
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, __VA_ARGS__); \
    } else if (order == memory_order_release) {                \
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, __VA_ARGS__); \
    } else {                                                   \
        __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, __VA_ARGS__); \
    }

BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope) {
    if (flags == 0 || order == memory_order_relaxed) return;
    if (scope == memory_scope_sub_group) {
        FENCE("wavefront")
    } else if (flags == CLK_LOCAL_MEM_FENCE) {
        FENCE("workgroup", "local")
    } else if (scope == memory_scope_device) {
        FENCE("agent")
    } else if (scope == memory_scope_all_devices) {
        FENCE("")
    } else {
        FENCE("workgroup")
    }
}

void __amdocl_before_atomic(memory_order order, memory_scope scope) {
    if (order != memory_order_relaxed && order != memory_order_acquire) {
        atomic_work_item_fence(BOTH_MEMORIES, order == memory_order_seq_cst ? order : memory_order_release, scope);
    }
}

void __amdocl_after_atomic(memory_order order, memory_scope scope) {
    if (order != memory_order_relaxed && order != memory_order_release) {
        atomic_work_item_fence(BOTH_MEMORIES, memory_order_acquire, scope);
    }
}

// How each target orders an atomic operation.
//
// An operation is written once, with a fixed order, between two calls that add whatever the caller's order needs. Those
// fold away when the order and scope are constants, and stay small when they are not.

#pragma once

#include "../library.h"

#define EACH_ATOMIC_SPACE(M, ...) M(global, ##__VA_ARGS__) M(local, ##__VA_ARGS__) M(generic, ##__VA_ARGS__)
#define EACH_ATOMIC_INTEGER(M, ...) \
    M(int, ##__VA_ARGS__) M(uint, ##__VA_ARGS__) M(long, ##__VA_ARGS__) M(ulong, ##__VA_ARGS__)

#define BOTH_MEMORIES (CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

#ifdef __AMDGCN__

#define UPDATE_ORDER __ATOMIC_RELAXED
#define LOAD_ORDER __ATOMIC_RELAXED
#define STORE_ORDER __ATOMIC_RELAXED

#define ATOMIC(OPERATION, scope, ...)                                                                    \
    (scope == memory_scope_all_devices ? __scoped_atomic_##OPERATION(__VA_ARGS__, __MEMORY_SCOPE_SYSTEM) \
                                       : __scoped_atomic_##OPERATION(__VA_ARGS__, __MEMORY_SCOPE_DEVICE))

// PCIe carries only integer addition, exchange and compare-and-swap, and drops any other operation. LLVM builds those
// from compare-and-swap at the widest scope alone, so they take that scope once the host's pages are within reach.
PURE bool __amdocl_reaches_across_bus(void);
#define IS_SAFE_ON_BUS(OPERATION, SPACE, T) (IS_LOCAL_##SPACE || (IS_ADD_##OPERATION && (T)0.5f == 0))
enum { IS_LOCAL_local = 1, IS_LOCAL_global = 0, IS_LOCAL_generic = 0 };
enum { IS_ADD_add = 1, IS_ADD_sub = 0, IS_ADD_min = 0, IS_ADD_max = 0, IS_ADD_and = 0, IS_ADD_or = 0, IS_ADD_xor = 0 };
#define FETCH_SCOPE(OPERATION, SPACE, T, scope) \
    (IS_SAFE_ON_BUS(OPERATION, SPACE, T) || !__amdocl_reaches_across_bus() ? scope : memory_scope_all_devices)

void __amdocl_before_atomic(memory_order order, memory_scope scope);
void __amdocl_after_atomic(memory_order order, memory_scope scope);
#define before_atomic __amdocl_before_atomic
#define after_atomic __amdocl_after_atomic
#define after_store __amdocl_after_atomic

#else

// On x86 these orders cost nothing over the relaxed one. AArch64 pays for them, and so gives OpenCL 1.x programs, whose
// atomics promise no order, the results that they have on x86.
#define UPDATE_ORDER __ATOMIC_SEQ_CST
#define LOAD_ORDER __ATOMIC_SEQ_CST
#define STORE_ORDER __ATOMIC_RELEASE

#define ATOMIC(OPERATION, scope, ...) __atomic_##OPERATION(__VA_ARGS__)

#define FETCH_SCOPE(OPERATION, SPACE, T, scope) scope

#define before_atomic(order, scope)
#define after_atomic(order, scope)
#define after_store(order, scope) \
    if (order == memory_order_seq_cst) atomic_work_item_fence(BOTH_MEMORIES, order, scope)

#endif

// An operation that orders nothing else.
#define UPDATE(OPERATION, p, operand) ATOMIC(OPERATION, memory_scope_device, p, operand, UPDATE_ORDER)

// The two shorter forms of the C11 function NAME, which returns R. PARAMETERS and ARGUMENTS are in parentheses.
#define SHORT_FORMS(R, NAME, PARAMETERS, ARGUMENTS)                           \
    BUILTIN R NAME##_explicit(UNWRAP PARAMETERS, memory_order order) {        \
        return NAME##_explicit(UNWRAP ARGUMENTS, order, memory_scope_device); \
    }                                                                         \
    BUILTIN R NAME PARAMETERS { return NAME##_explicit(UNWRAP ARGUMENTS, memory_order_seq_cst); }
#define UNWRAP(...) __VA_ARGS__

// `atomic_fetch_OPERATION` on an object of type T, with an operand of type V.
#define FETCH(OPERATION, SPACE, T, V)                                                                          \
    BUILTIN T atomic_fetch_##OPERATION##_explicit(volatile SPACE atomic_##T *p, V operand, memory_order order, \
                                                  memory_scope scope) {                                        \
        before_atomic(order, scope);                                                                           \
        T old = ATOMIC(fetch_##OPERATION, FETCH_SCOPE(OPERATION, SPACE, T, scope), (SPACE T *)p, (T)operand,   \
                       UPDATE_ORDER);                                                                          \
        after_atomic(order, scope);                                                                            \
        return old;                                                                                            \
    }                                                                                                          \
    SHORT_FORMS(T, atomic_fetch_##OPERATION, (volatile SPACE atomic_##T * p, V operand), (p, operand))

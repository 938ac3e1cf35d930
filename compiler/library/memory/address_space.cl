// The functions of the generic address space. Clang turns `to_global` and its kin into these calls.

#include "../library.h"

global void *__to_global(generic void *p) {
    return __amdocl_is_local(p) || __amdocl_is_private(p) ? NULL : (global void *)p;
}

local void *__to_local(generic void *p) { return __amdocl_is_local(p) ? (local void *)p : NULL; }
private void *__to_private(generic void *p) { return __amdocl_is_private(p) ? (private void *)p : NULL; }

BUILTIN cl_mem_fence_flags get_fence(const generic void *p) {
    return __amdocl_is_local(p) ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
}

BUILTIN cl_mem_fence_flags get_fence(generic void *p) { return get_fence((const generic void *)p); }

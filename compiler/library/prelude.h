// The built-ins that clang does not declare. Every build reads this file, so it stays short, and it names no parameter,
// since the program's options may define any such name as a macro.

#define __AMDOCL_COLLECTIVE __attribute__((overloadable, convergent))

#ifdef cl_khr_extended_async_copies
#define __AMDOCL_COPIES(TO, FROM)                                                                                  \
    __AMDOCL_COLLECTIVE event_t async_work_group_copy_2D2D(TO void *, size_t, const FROM void *, size_t, size_t,   \
                                                           size_t, size_t, size_t, size_t, event_t);               \
    __AMDOCL_COLLECTIVE event_t async_work_group_copy_3D3D(TO void *, size_t, const FROM void *, size_t, size_t,   \
                                                           size_t, size_t, size_t, size_t, size_t, size_t, size_t, \
                                                           event_t);
__AMDOCL_COPIES(__local, __global)
__AMDOCL_COPIES(__global, __local)
#endif

#ifdef cl_khr_async_work_group_copy_fence
__AMDOCL_COLLECTIVE void async_work_group_copy_fence(cl_mem_fence_flags);
#endif

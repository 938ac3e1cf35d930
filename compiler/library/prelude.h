// The built-ins that clang does not declare. Every build reads this file, so it stays short, and it names no parameter,
// since the program's options may define any such name as a macro.

#define __AMDOCL_COLLECTIVE __attribute__((overloadable, convergent))

// Clang crashes on its own definitions of the null handles.
#define __AMDOCL_HANDLE(T, BITS) (((union __amdocl_##T){BITS}).__handle)
#define __AMDOCL_HANDLE_TYPE(T) union __amdocl_##T { ulong __bits; T __handle; };

#ifdef __opencl_c_pipes
__AMDOCL_HANDLE_TYPE(reserve_id_t)
#undef CLK_NULL_RESERVE_ID
#define CLK_NULL_RESERVE_ID __AMDOCL_HANDLE(reserve_id_t, ~0ul)
#endif

#ifdef __opencl_c_device_enqueue
__AMDOCL_HANDLE_TYPE(queue_t)
__AMDOCL_HANDLE_TYPE(clk_event_t)
#undef CLK_NULL_QUEUE
#undef CLK_NULL_EVENT
#define CLK_NULL_QUEUE __AMDOCL_HANDLE(queue_t, 0)
#define CLK_NULL_EVENT __AMDOCL_HANDLE(clk_event_t, ~0ul)
#endif

// Clang's header has these only in OpenCL C 2.0 and later, though every language can meet such an image.
#ifndef CLK_sRGB
#define CLK_sRGB 0x10BF
#define CLK_sRGBx 0x10C0
#define CLK_sRGBA 0x10C1
#define CLK_sBGRA 0x10C2
#define CLK_ABGR 0x10C3
#endif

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

#ifdef cl_khr_work_group_uniform_arithmetic
// An operation's name starts with `_`, since C++ keeps `and` and its kin for itself.
#define __AMDOCL_SCANS(OP, T) \
    __AMDOCL_COLLECTIVE T work_group_reduce##OP(T), work_group_scan_inclusive##OP(T), work_group_scan_exclusive##OP(T);
#define __AMDOCL_INTEGER_SCANS(T) \
    __AMDOCL_SCANS(_mul, T) __AMDOCL_SCANS(_and, T) __AMDOCL_SCANS(_or, T) __AMDOCL_SCANS(_xor, T)
__AMDOCL_INTEGER_SCANS(int)
__AMDOCL_INTEGER_SCANS(uint)
__AMDOCL_INTEGER_SCANS(long)
__AMDOCL_INTEGER_SCANS(ulong)
__AMDOCL_SCANS(_logical_and, int)
__AMDOCL_SCANS(_logical_or, int)
__AMDOCL_SCANS(_logical_xor, int)
__AMDOCL_SCANS(_mul, float)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
__AMDOCL_SCANS(_mul, double)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
__AMDOCL_SCANS(_mul, half)
#pragma OPENCL EXTENSION all : disable
#endif

#ifdef cl_intel_subgroups
#define __AMDOCL_SHUFFLES(T)                                                                      \
    __AMDOCL_COLLECTIVE T intel_sub_group_shuffle(T, uint), intel_sub_group_shuffle_xor(T, uint), \
        intel_sub_group_shuffle_down(T, T, uint), intel_sub_group_shuffle_up(T, T, uint);
#define __AMDOCL_WIDE_SHUFFLES(T)                                        \
    __AMDOCL_SHUFFLES(T) __AMDOCL_SHUFFLES(T##2) __AMDOCL_SHUFFLES(T##3) \
    __AMDOCL_SHUFFLES(T##4) __AMDOCL_SHUFFLES(T##8) __AMDOCL_SHUFFLES(T##16)
__AMDOCL_WIDE_SHUFFLES(float)
__AMDOCL_WIDE_SHUFFLES(int)
__AMDOCL_WIDE_SHUFFLES(uint)
__AMDOCL_SHUFFLES(long)
__AMDOCL_SHUFFLES(ulong)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
__AMDOCL_SHUFFLES(double)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
__AMDOCL_SHUFFLES(half)
#pragma OPENCL EXTENSION all : disable

#ifdef __opencl_c_read_write_images
#define __AMDOCL_READ_WRITE(...) __VA_ARGS__
#else
#define __AMDOCL_READ_WRITE(...)
#endif
#define __AMDOCL_BLOCKS(N)                                                                            \
    __AMDOCL_COLLECTIVE uint##N intel_sub_group_block_read##N(__read_only image2d_t, int2)            \
        __AMDOCL_READ_WRITE(, intel_sub_group_block_read##N(__read_write image2d_t, int2));           \
    __AMDOCL_COLLECTIVE void intel_sub_group_block_write##N(__write_only image2d_t, int2, uint##N)    \
        __AMDOCL_READ_WRITE(, intel_sub_group_block_write##N(__read_write image2d_t, int2, uint##N)); \
    __AMDOCL_COLLECTIVE uint##N intel_sub_group_block_read##N(const __global uint *);                 \
    __AMDOCL_COLLECTIVE void intel_sub_group_block_write##N(__global uint *, uint##N);
__AMDOCL_BLOCKS()
__AMDOCL_BLOCKS(2)
__AMDOCL_BLOCKS(4)
__AMDOCL_BLOCKS(8)
#endif

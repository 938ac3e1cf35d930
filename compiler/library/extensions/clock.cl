// `cl_khr_kernel_clock`. One counter, which runs at a constant rate on all of the device, serves every scope.

#include "../library.h"

#ifdef __AMDGCN__
#define read_counter __builtin_readsteadycounter
#else
#define read_counter __builtin_readcyclecounter
#endif

#define CLOCK(SCOPE)                                                  \
    BUILTIN ulong clock_read_##SCOPE(void) { return read_counter(); } \
    BUILTIN uint2 clock_read_hilo_##SCOPE(void) { return as_uint2(clock_read_##SCOPE()); }
CLOCK(device)
CLOCK(work_group)
CLOCK(sub_group)

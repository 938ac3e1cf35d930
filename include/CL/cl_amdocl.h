/* amdocl's own OpenCL extensions. Get their functions from clGetExtensionFunctionAddressForPlatform. */

#ifndef CL_AMDOCL_H
#define CL_AMDOCL_H

#include <CL/cl.h>

#ifdef __cplusplus
extern "C" {
#endif

/* cl_amdocl_export_buffer: buffers that another process imports through cl_khr_external_memory. */

#define cl_amdocl_export_buffer 1
#define CL_AMDOCL_EXPORT_BUFFER_EXTENSION_NAME "cl_amdocl_export_buffer"

/* Makes a zeroed buffer that has its memory to itself: memory of `device`, or of the host if that is NULL.
 * `properties` and `flags` are those of clCreateBufferWithProperties, without an external handle, the three
 * *_HOST_PTR flags and CL_MEM_IMMUTABLE_EXT. The buffer is acquired and released like an imported one. */
typedef cl_mem CL_API_CALL clCreateExportableBufferAMDOCL_t(cl_context context, cl_device_id device,
                                                            const cl_ulong *properties, cl_mem_flags flags,
                                                            size_t size, cl_int *errcode_ret);
typedef clCreateExportableBufferAMDOCL_t *clCreateExportableBufferAMDOCL_fn;

/* Gives a new descriptor of such a buffer, which the caller owns and which closes on exec. `handle_type` is
 * CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR or, for a GPU's memory, CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR. */
typedef cl_int CL_API_CALL clExportBufferAMDOCL_t(cl_mem buffer, cl_uint handle_type, int *fd_ret);
typedef clExportBufferAMDOCL_t *clExportBufferAMDOCL_fn;

#ifdef __cplusplus
}
#endif

#endif

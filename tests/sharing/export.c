/* Uses the installed header as a program would. Ends with status 0 if what a queue wrote shows in the descriptor. */

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_amdocl.h>
#include <CL/cl_ext.h>
#include <unistd.h>

#define FIND(name) name##_fn name = (name##_fn)clGetExtensionFunctionAddressForPlatform(platform, #name)

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    FIND(clCreateExportableBufferAMDOCL);
    FIND(clExportBufferAMDOCL);
    FIND(clEnqueueAcquireExternalMemObjectsKHR);
    FIND(clEnqueueReleaseExternalMemObjectsKHR);

    int sent = 42, received = 0, fd = -1;
    cl_mem buffer = clCreateExportableBufferAMDOCL(context, NULL, NULL, CL_MEM_READ_WRITE, sizeof sent, NULL);
    clExportBufferAMDOCL(buffer, CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR, &fd);
    clEnqueueAcquireExternalMemObjectsKHR(queue, 1, &buffer, 0, NULL, NULL);
    clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof sent, &sent, 0, NULL, NULL);
    clEnqueueReleaseExternalMemObjectsKHR(queue, 1, &buffer, 0, NULL, NULL);
    clFinish(queue);
    return pread(fd, &received, sizeof received, 0) != sizeof received || received != sent;
}

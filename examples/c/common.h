// What the C examples share. Any error ends the program with a message.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition, ...) \
    do { if (!(condition)) { fprintf(stderr, __VA_ARGS__); fputc('\n', stderr); exit(1); } } while (0)

#define CHECK(call) \
    do { cl_int code = (call); REQUIRE(code == CL_SUCCESS, "%s:%d: error %d", __FILE__, __LINE__, code); } while (0)

// The first device of this type on any platform, or NULL.
static inline cl_device_id find_device(cl_device_type type) {
    cl_platform_id platforms[16];
    cl_uint count;
    REQUIRE(clGetPlatformIDs(16, platforms, &count) == CL_SUCCESS, "There is no driver. Try `amdocl run -- PROGRAM`.");
    for (cl_uint i = 0; i < count && i < 16; i++) {
        cl_device_id device;
        if (clGetDeviceIDs(platforms[i], type, 1, &device, NULL) == CL_SUCCESS) return device;
    }
    return NULL;
}

// Valid until the next call.
static inline const char *device_name(cl_device_id device) {
    static char name[256];
    CHECK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    return name;
}

static inline cl_uint compute_units(cl_device_id device) {
    cl_uint units;
    CHECK(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL));
    return units;
}

static inline cl_context make_context(cl_uint count, const cl_device_id *devices) {
    cl_int error;
    cl_context context = clCreateContext(NULL, count, devices, NULL, NULL, &error);
    CHECK(error);
    return context;
}

static inline cl_command_queue make_queue(cl_context context, cl_device_id device) {
    cl_int error;
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &error);
    CHECK(error);
    return queue;
}

// A buffer with a copy of `content`, unless that is NULL.
static inline cl_mem make_buffer(cl_context context, size_t bytes, void *content) {
    cl_int error;
    cl_mem buffer = clCreateBuffer(context, content ? CL_MEM_COPY_HOST_PTR : 0, bytes, content, &error);
    CHECK(error);
    return buffer;
}

// Builds `source` for all the context's devices. If that fails, it shows the log for `device`.
static inline cl_kernel make_kernel(cl_context context, cl_device_id device, const char *source, const char *name) {
    cl_int error;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &error);
    CHECK(error);
    if (clBuildProgram(program, 0, NULL, "", NULL, NULL) != CL_SUCCESS) {
        static char log[1 << 16];
        CHECK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL));
        REQUIRE(0, "The build failed:\n%s", log);
    }
    cl_kernel kernel = clCreateKernel(program, name, &error);
    CHECK(error);
    CHECK(clReleaseProgram(program));
    return kernel;
}

// A CPU and a GPU in one context. They work on the two halves of a buffer at once, and then each takes over the other's
// half. Events order the steps, and the driver moves the data. Without an AMD card:
//   amdocl run --simulate gfx1100 -- ./cpu_and_gpu
#include "common.h"

enum { HALF = 4096, ROUNDS = 2 };

static const char *SOURCE = "kernel void advance(global uint *x) { x[get_global_id(0)] = 3 * x[get_global_id(0)] + 1; }";

int main(void) {
    cl_device_id devices[2] = {find_device(CL_DEVICE_TYPE_GPU)};
    REQUIRE(devices[0], "There is no GPU. `amdocl run --simulate gfx1100 -- PROGRAM` gives one.");
    cl_platform_id platform;
    CHECK(clGetDeviceInfo(devices[0], CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &devices[1], NULL));

    static cl_uint numbers[2 * HALF];
    for (cl_uint i = 0; i < 2 * HALF; i++) numbers[i] = i;
    cl_context context = make_context(2, devices);
    cl_kernel kernel = make_kernel(context, devices[0], SOURCE, "advance");
    cl_mem whole = make_buffer(context, sizeof numbers, numbers), halves[2];
    cl_command_queue queues[2];
    for (int i = 0; i < 2; i++) {
        printf("device %d: %s\n", i, device_name(devices[i]));
        queues[i] = make_queue(context, devices[i]);
        // Two devices may write one buffer at the same time only through sub-buffers that do not overlap.
        cl_buffer_region region = {.origin = i * sizeof numbers / 2, .size = sizeof numbers / 2};
        cl_int error;
        halves[i] = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &error);
        CHECK(error);
    }

    cl_event done[ROUNDS][2];
    for (int round = 0; round < ROUNDS; round++) {
        for (int half = 0; half < 2; half++) {
            cl_command_queue queue = queues[(half + round) % 2];
            const cl_event *after = round ? &done[round - 1][half] : NULL;
            CHECK(clSetKernelArg(kernel, 0, sizeof halves[half], &halves[half]));
            CHECK(clEnqueueNDRangeKernel(
                queue, kernel, 1, NULL, &(size_t){HALF}, NULL, after ? 1 : 0, after, &done[round][half]));
            // Another queue is about to wait for this command.
            CHECK(clFlush(queue));
        }
    }
    CHECK(clEnqueueReadBuffer(queues[1], whole, CL_TRUE, 0, sizeof numbers, numbers, 2, done[ROUNDS - 1], NULL));

    for (cl_uint i = 0; i < 2 * HALF; i++) {
        cl_uint expected = i;
        for (int round = 0; round < ROUNDS; round++) expected = 3 * expected + 1;
        REQUIRE(numbers[i] == expected, "item %u is %u, not %u", i, numbers[i], expected);
    }
    printf("all %d results passed through both devices and are right\n", 2 * HALF);

    for (int i = 0; i < 2; i++) {
        for (int round = 0; round < ROUNDS; round++) CHECK(clReleaseEvent(done[round][i]));
        CHECK(clReleaseMemObject(halves[i]));
        CHECK(clReleaseCommandQueue(queues[i]));
    }
    CHECK(clReleaseMemObject(whole));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseContext(context));
}
